//! Constraints: what a job's runs must keep to.

use anyhow::{Result, bail, ensure};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::seal::mask;

#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Constraint {
    pub id: String,
    pub text: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub input: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    rule: Option<Rule>,
    #[serde(skip_serializing_if = "Option::is_none")]
    value: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    values: Option<Vec<Value>>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Rule {
    Equals,
    OneOf,
    NotOneOf,
}

/// A constraint as it stands now.
#[derive(Clone, Serialize, Deserialize)]
pub struct InForce {
    pub version: u32,
    pub constraint: Constraint,
}

/// A value as a command gets it. Rules compare this form, so that `5` cannot slip past a rule about `"5"`.
pub fn as_argument(value: &Value) -> String {
    value
        .as_str()
        .map_or_else(|| value.to_string(), str::to_owned)
}

fn is_same(listed: &Value, given: &Value) -> bool {
    let same_number = listed
        .as_f64()
        .is_some_and(|number| as_argument(given).parse() == Ok(number) && number.abs() < 1e15);
    same_number || as_argument(listed) == as_argument(given)
}

impl Constraint {
    /// The form that is stored. Its values stay as they are, since runs are held against them.
    pub fn masked(&self) -> Self {
        Self {
            text: mask::text(&self.text).into_owned(),
            ..self.clone()
        }
    }

    /// Half a rule would look enforced and not be.
    pub fn validate(&self) -> Result<()> {
        let id = &self.id;
        ensure!(!id.trim().is_empty(), "a constraint needs an `id`");
        match (self.rule, &self.input, &self.value, self.values.as_deref()) {
            (None, None, None, None) | (Some(Rule::Equals), Some(_), Some(_), None) => Ok(()),
            (Some(Rule::OneOf | Rule::NotOneOf), Some(_), None, Some([_, ..])) => Ok(()),
            (None, ..) => {
                bail!("constraint {id} has no `rule`; give one, or `id` and `text` alone")
            }
            (Some(Rule::Equals), ..) => {
                bail!("constraint {id}: equals needs `input` and `value`, and no `values`")
            }
            _ => bail!(
                "constraint {id}: one_of and not_one_of need `input` and some `values`, and no `value`"
            ),
        }
    }

    pub fn is_enforced(&self) -> bool {
        self.rule.is_some()
    }

    /// All of it, for a person.
    pub fn describe(&self) -> String {
        let operand = self
            .value
            .clone()
            .or(self.values.clone().map(Value::Array))
            .unwrap_or_default();
        let test = match (self.rule, self.input.as_deref().unwrap_or_default()) {
            (None, _) => "not enforced".to_owned(),
            (Some(Rule::Equals), input) => format!("{input} must be {operand}"),
            (Some(Rule::OneOf), input) => format!("{input} must be one of {operand}"),
            (Some(Rule::NotOneOf), input) => format!("{input} must not be one of {operand}"),
        };
        format!("{:?} ({test})", self.text)
    }

    pub fn check(&self, worker: &str, params: &Map<String, Value>) -> Result<()> {
        let (Some(rule), Some(input)) = (self.rule, &self.input) else {
            return Ok(());
        };
        let given = if input == "worker" {
            Some(&worker.into())
        } else {
            params.get(input).filter(|value| !value.is_null())
        };
        let Some(given) = given else {
            bail!(
                "rule {}, {}, needs `{input}` in params",
                self.id,
                self.describe()
            )
        };
        let is_whole = |value: &Value| value.is_array() || value.is_object();
        let takes_wholes = self
            .value
            .iter()
            .chain(self.values.iter().flatten())
            .any(is_whole);
        ensure!(
            takes_wholes || !is_whole(given),
            "rule {}, {}, needs one value, and got {given}",
            self.id,
            self.describe()
        );
        let listed = self
            .value
            .iter()
            .chain(self.values.iter().flatten())
            .any(|value| is_same(value, given));
        ensure!(
            listed != matches!(rule, Rule::NotOneOf),
            "{input} is {given}, which breaks rule {}: {}",
            self.id,
            self.describe()
        );
        Ok(())
    }
}
