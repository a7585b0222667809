//! Carries tasks to other machines and other tools.

pub mod bundle;
pub mod in_toto;
pub mod otlp;
pub mod otlp_endpoint;
