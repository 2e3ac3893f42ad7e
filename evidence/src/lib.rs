//! The project's words as types, the event stream and the package store.
//!
//! This crate knows no process and no language.

#[cfg(windows)]
compile_error!("ecg does not run on Windows itself. Install it inside WSL 2: see docs/install.md");

mod case;
mod catalog;
mod change;
mod event;
mod fact;
mod flake;
mod journal;
mod lapse;
mod lines;
mod mutant;
mod observation;
mod outside;
mod package;
mod parallel;
mod proposed;
mod rows;
mod service;
mod shape;
mod siblings;
mod store;
mod summary;
mod symbol;
mod table;
mod twist;
mod value;
mod world;

pub use case::*;
pub use catalog::*;
pub use change::*;
pub use event::*;
pub use fact::*;
pub use flake::*;
pub use journal::*;
pub use lapse::Lapse;
pub use lines::Lines;
pub use mutant::*;
pub use observation::*;
pub use outside::{OutsideCall, Reply};
pub use package::*;
pub use parallel::map_in_parallel;
pub use proposed::*;
pub use rows::*;
pub use service::*;
pub use shape::*;
pub use siblings::Siblings;
pub use store::*;
pub use summary::Summary;
pub use symbol::*;
pub use table::{Column, ColumnShape, Element, Table, TableForm, TableShape};
pub use twist::{Fault, Mishap, Moment, Surroundings, Twist};
pub use value::*;
pub use world::*;
