//! Black-box tests of the built binary: a file per topic, all on the builder in [`rig`].

mod rig;

mod access;
#[cfg(feature = "plans")]
mod agent;
#[cfg(feature = "database")]
mod alerts;
#[cfg(feature = "plans")]
mod applying;
mod aws;
mod batches;
#[cfg(feature = "browser")]
mod browser;
#[cfg(feature = "browser")]
mod browser_activity;
#[cfg(feature = "browser")]
mod browser_files;
#[cfg(feature = "browser")]
mod browser_live;
mod calls;
#[cfg(feature = "browser")]
mod charts;
mod command_line;
mod concurrency;
mod conditions;
mod contract;
#[cfg(feature = "routes")]
mod cors;
#[cfg(feature = "plans")]
mod credentials;
#[cfg(feature = "cron")]
mod cron;
#[cfg(feature = "database")]
mod data_folder;
#[cfg(feature = "database")]
mod database;
#[cfg(feature = "database")]
mod database_format;
mod durability;
#[cfg(all(feature = "browser", feature = "cron", feature = "database"))]
mod edge_box;
mod embedding;
#[cfg(feature = "fences")]
mod fences;
#[cfg(feature = "find")]
mod finding;
#[cfg(feature = "nats")]
mod fleet_access;
#[cfg(feature = "nats")]
mod fleet_delivery;
mod hangup;
#[cfg(feature = "database")]
mod history;
mod http_fence;
#[cfg(feature = "listings")]
mod listings;
mod lua_library;
mod lua_limits;
#[cfg(feature = "default")]
mod manual;
#[cfg(feature = "mcp")]
mod mcp;
mod metrics;
mod middleware;
#[cfg(feature = "mqtt")]
mod mqtt;
#[cfg(feature = "mqtt")]
mod mqtt_access;
#[cfg(feature = "mqtt")]
mod mqtt_faults;
#[cfg(feature = "mqtt")]
mod mqtt_points;
mod no_run;
#[cfg(feature = "openapi")]
mod openapi;
mod overload;
#[cfg(feature = "browser")]
mod pages;
#[cfg(feature = "plans")]
mod planning;
mod poking;
mod proxy;
mod python;
mod real_files;
mod real_requests;
mod rendering;
mod requests;
#[cfg(feature = "plans")]
mod resuming;
#[cfg(feature = "routes")]
mod routes;
#[cfg(feature = "database")]
mod run_faults;
#[cfg(feature = "database")]
mod runs;
mod saving;
mod schedules;
mod server;
#[cfg(target_os = "linux")]
mod service;
#[cfg(feature = "settings")]
mod settings;
mod shell;
#[cfg(not(feature = "default"))]
mod small_build;
#[cfg(feature = "database")]
mod sql;
#[cfg(feature = "plans")]
mod ssh;
#[cfg(feature = "plans")]
mod ssh_settings;
mod starters;
#[cfg(feature = "routes")]
mod static_files;
#[cfg(feature = "jinja")]
mod templates;
#[cfg(feature = "tools")]
mod tools;
#[cfg(feature = "watch")]
mod watching;
mod webhooks;
