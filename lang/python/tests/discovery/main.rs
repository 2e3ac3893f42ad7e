//! Source in, shapes out: with a real interpreter, in the local sandbox.

mod declared;
mod fixture;
mod inferred;
mod projects;
mod recorded;
