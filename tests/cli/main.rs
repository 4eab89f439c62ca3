//! The program, as its users run it.

#![cfg(feature = "harness")]

mod commands;
mod radv;
mod reports;
mod sandbox;
mod sources;
