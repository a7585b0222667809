//! Ages as people type them.

use std::str::FromStr;

use jiff::{Span, Timestamp, tz::TimeZone};

/// The moment that lies an age ago.
#[derive(Clone, Copy)]
pub struct Cutoff(pub Timestamp);

impl Cutoff {
    pub fn system_time(self) -> std::time::SystemTime {
        self.0
            .try_into()
            .unwrap_or(std::time::SystemTime::UNIX_EPOCH)
    }
}

impl FromStr for Cutoff {
    type Err = String;

    fn from_str(typed: &str) -> Result<Self, String> {
        before(Timestamp::now(), typed).map(Self)
    }
}

fn before(now: Timestamp, typed: &str) -> Result<Timestamp, String> {
    const FORM: &str = "an age is a number and a unit, such as 90min, 12h, 30d, 2w or 6mo";
    let typed = Vec::from_iter(typed.split_whitespace()).join(" ");
    // To some programs that is months and to others minutes, and a wrong guess would remove tasks.
    if typed
        .split(|c: char| !c.is_alphabetic())
        .any(|unit| unit == "M")
        && !typed.starts_with('P')
    {
        return Err("M could be minutes or months; write min or mo".into());
    }
    let plain = typed.to_lowercase();
    let span: Span = plain
        .strip_suffix(" ago")
        .unwrap_or(&plain)
        .parse()
        .map_err(|_| FORM)?;
    if span.is_negative() {
        return Err("an age cannot be negative".into());
    }
    Ok(now
        .to_zoned_datetime(TimeZone::UTC)
        .checked_sub(span)
        .map_or(Timestamp::MIN, |then| then.timestamp()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn hours(typed: &str) -> Result<i64, String> {
        let now: Timestamp = "2030-03-01T00:00:00Z".parse().unwrap();
        before(now, typed).map(|then| (now.as_second() - then.as_second()) / 3600)
    }

    #[test]
    fn every_usual_spelling_means_the_same() {
        for typed in [
            "2d",
            "2D",
            " 2 days ",
            "2\u{a0}Days",
            "2 days ago",
            "48h",
            "1d 24h",
            "2880m",
            "2880min",
            "P2D",
        ] {
            assert_eq!(hours(typed), Ok(48), "{typed}");
        }
        assert_eq!(
            ["2w", "1mo", "0s"].map(hours),
            [Ok(14 * 24), Ok(28 * 24), Ok(0)]
        );
    }

    #[test]
    fn a_doubtful_age_is_refused() {
        for typed in [
            "",
            "30",
            "3M",
            "6M ago",
            "1M 2d",
            "-2d",
            "1.5d",
            "soon",
            "2030-01-01",
            "99999999999999999999d",
        ] {
            assert!(hours(typed).is_err(), "{typed}");
        }
    }
}
