//! Percentages as people type them.

use std::{fmt, str::FromStr};

/// From 0 to 100, in millionths of a per cent so that a comparison is exact.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
#[serde(from = "f64", into = "f64")]
pub struct Percent(u64);

const PARTS: u64 = 1_000_000;

impl FromStr for Percent {
    type Err = &'static str;

    fn from_str(typed: &str) -> Result<Self, Self::Err> {
        let number = typed
            .trim()
            .trim_end_matches(['%', '％'])
            .trim_end()
            .replace(',', ".");
        match number.parse::<f64>() {
            Ok(fraction) if fraction > 0.0 && fraction < 1.0 => Err(
                "it is a percentage, and under 1 it would let nearly anything pass; write 90 for 0.9",
            ),
            Ok(percent) if (0.0..=100.0).contains(&percent) => Ok(percent.into()),
            _ => Err("expected a number from 0 to 100, such as 80 or 99.5"),
        }
    }
}

impl From<f64> for Percent {
    fn from(percent: f64) -> Self {
        Self((percent.clamp(0.0, 100.0) * PARTS as f64).round() as u64)
    }
}

impl From<Percent> for f64 {
    fn from(percent: Percent) -> Self {
        percent.0 as f64 / PARTS as f64
    }
}

impl fmt::Display for Percent {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}%", f64::from(*self))
    }
}

impl Percent {
    /// Whether `part` of `whole` is at least this share.
    pub fn is_reached_by(self, part: u64, whole: u64) -> bool {
        u128::from(part) * u128::from(100 * PARTS) >= u128::from(whole) * u128::from(self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::Percent;

    #[test]
    fn a_share_is_compared_exactly() {
        for typed in ["57", "57%", " 57 % ", "57.0", "57,0"] {
            let percent: Percent = typed.parse().unwrap();
            assert!(
                percent.is_reached_by(57, 100) && !percent.is_reached_by(56_999, 100_000),
                "{typed}"
            );
        }
        for typed in ["", "0.9", "-1", "101", "nan", "inf", "most"] {
            assert!(typed.parse::<Percent>().is_err(), "{typed}");
        }
    }
}
