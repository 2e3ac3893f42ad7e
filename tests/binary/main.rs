//! End-to-end tests, through the `ecg` binary. `scripts/test` provides the engine and the pytest that they need.

#[macro_use]
mod harness;

mod alchemy;
mod applications;
mod bad_input;
mod bases;
mod changes;
mod ci;
mod commands;
mod databases;
mod diff;
mod documented;
mod elixir_source;
mod elixir_vet;

mod elixir_cases;
mod elixir_guards;
mod elixir_project;
mod elixir_servers;
mod elixir_types;
mod example;
mod guard_check;
mod guard_sync;
mod interruption;
mod javascript_diff;
mod javascript_guards;
mod javascript_project;
mod javascript_types;
mod javascript_usage;
mod javascript_vet;
mod javascript_worker;
mod javascript_world;
mod laws;
mod mutation;
mod order;
mod outside;
mod pins;
mod promises;
mod prove;
mod python;
mod recorded;
mod report;
mod runners;
mod service_converge;
mod service_guards;
mod service_network;
mod service_outside;
mod service_rules;
mod service_search;
mod service_settings;
mod service_shop;
mod steadiness;
mod tables;
mod vet;
mod workspaces;
