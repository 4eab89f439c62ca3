//! The program, as its users run it.

#![cfg(feature = "harness")]

mod cache;
mod commands;
mod history;
mod limits;
mod radv;
mod reports;
mod requests;
mod revisions;
mod sandbox;
mod sources;
mod spirv;
mod templates;
mod tiny;
mod workers;
mod wrong;
