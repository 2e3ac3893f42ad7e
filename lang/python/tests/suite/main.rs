//! A project's own tests, collected and run in a real worker.

mod killing;
mod project;
mod running;
