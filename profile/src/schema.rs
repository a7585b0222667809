//! JSON Schemas, generated from the types that read and write the records.

use schemars::{JsonSchema, generate::SchemaSettings};
use serde_json::{Value, json};

use crate::{
    PROFILE,
    event::Line,
    inspect::Inspection,
    record::{Arrival, Child, Handoff, Observation, Return, Task},
    report::Report,
};

/// Each schema and its name: one for each value of `record`, then `event`, `report` and `inspection`.
pub fn all() -> Vec<(&'static str, Value)> {
    vec![
        record::<Task>("task"),
        record::<Handoff>("handoff"),
        record::<Arrival>("arrival"),
        record::<Return>("return"),
        record::<Child>("child"),
        record::<Observation>("observation"),
        ("event", of::<Line>()),
        ("report", of::<Report>()),
        ("inspection", of::<Inspection>()),
    ]
}

fn of<T: JsonSchema>() -> Value {
    SchemaSettings::draft2020_12().into_generator().into_root_schema_for::<T>().to_value()
}

fn record<T: JsonSchema>(name: &'static str) -> (&'static str, Value) {
    let mut schema = of::<T>();
    for (key, value) in [("profile", PROFILE), ("record", name)] {
        if let Some(Value::Object(property)) = schema.pointer_mut(&format!("/properties/{key}")) {
            property.insert("const".into(), json!(value));
        }
    }
    (name, schema)
}
