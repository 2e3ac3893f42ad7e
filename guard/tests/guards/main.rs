//! Promotion of real observations, judged by the real pytest, ruff and git.

mod bugs;
mod merging;
mod project;
mod rendering;
mod suites;
mod values;
