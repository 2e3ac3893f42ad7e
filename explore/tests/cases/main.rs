//! Cases as they are generated, varied and shrunk, for catalogs that are written by hand.

mod catalog;
mod generating;
mod shrinking;
