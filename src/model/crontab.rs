//! A crontab expression in a time zone: five fields, Sunday is 0 or 7, and the two day fields are ORed.
//!
//! `croner` matches the fields. The crate `cron` has no `L`, `W` or `#`, which windows and schedules may use.

use chrono::{DateTime, Utc};
use croner::Cron;
use croner::parser::{CronParser, Seconds, Year};
use jiff::tz::{Offset, TimeZone};
use jiff::{SignedDuration, Timestamp};

#[derive(Debug, Clone)]
pub struct Crontab {
    expression: String,
    cron: Cron,
    zone: TimeZone,
}

impl std::fmt::Display for Crontab {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} in {}", self.expression, self.zone.iana_name().unwrap_or("UTC"))
    }
}

impl Crontab {
    pub fn new(expression: &str, zone: TimeZone) -> Result<Self, String> {
        let parser =
            CronParser::builder().seconds(Seconds::Disallowed).year(Year::Disallowed).sloppy_ranges(true).build();
        let cron = parser
            .parse(expression.trim())
            .map_err(|error| format!("`{expression}` is not a crontab expression of five fields: {error}"))?;
        let crontab = Self { expression: expression.trim().to_owned(), cron, zone };
        crontab
            .next_after(Timestamp::UNIX_EPOCH)
            .map(|_| crontab)
            .ok_or_else(|| format!("`{expression}` names no day that exists"))
    }

    /// The wall clock at `time`, dressed as UTC: the library matches fields, and zones are handled here.
    fn wall_clock(&self, time: Timestamp) -> Option<DateTime<Utc>> {
        let seconds = time.as_second() + i64::from(self.zone.to_offset(time).seconds());
        DateTime::from_timestamp(seconds - seconds.rem_euclid(60), 0)
    }

    /// Whether the minute of `time` is one that it names.
    pub fn contains(&self, time: Timestamp) -> bool {
        self.wall_clock(time).is_some_and(|wall| self.cron.is_time_matching(&wall).unwrap_or(false))
    }

    /// The next minute that it [contains](Self::contains). Unlike a schedule, a window that is skipped is not made up for.
    pub fn next_minute(&self, time: Timestamp) -> Option<Timestamp> {
        const MAX_SKIPPED: usize = 200;
        let times = std::iter::successors(self.next_after(time), |&time| self.next_after(time));
        times.take(MAX_SKIPPED).find(|&time| self.contains(time))
    }

    /// A time that daylight saving skips comes right after the gap. One that it repeats comes twice.
    pub fn next_after(&self, time: Timestamp) -> Option<Timestamp> {
        let minute = Timestamp::from_second(time.as_second() - time.as_second().rem_euclid(60)).ok()?;
        // Clocks go back by an hour or two, and a search by wall clock would pass over what then comes again.
        let soon = (1..=120)
            .filter_map(|count| minute.checked_add(SignedDuration::from_mins(count)).ok())
            .find(|&next| self.contains(next));
        let wall = self.cron.find_next_occurrence(&self.wall_clock(time)?, false).ok()?;
        let civil = Offset::UTC.to_datetime(Timestamp::from_second(wall.timestamp()).ok()?);
        let by_wall_clock = self.zone.to_timestamp(civil).ok().filter(|&next| next > time);
        soon.into_iter().chain(by_wall_clock).min()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_window_keeps_to_the_wall_clock_through_daylight_saving() {
        let berlin = |expression| Crontab::new(expression, TimeZone::get("Europe/Berlin").unwrap()).unwrap();
        let (office, night) = (berlin("* 9-16 * * 1-5"), berlin("* 2 * * *"));
        for (time, wanted) in
            [("03-26T07:59", false), ("03-26T15:59", true), ("03-29T07:00", true), ("03-29T15:00", false)]
        {
            assert_eq!(office.contains(format!("2027-{time}:00Z").parse().unwrap()), wanted, "{time}");
        }
        assert_eq!(night.next_minute("2027-03-28T00:00:00Z".parse().unwrap()), "2027-03-29T00:00:00Z".parse().ok());
        assert!(["00", "01"].iter().all(|hour| night.contains(format!("2027-10-31T{hour}:30:00Z").parse().unwrap())));
    }

    #[test]
    fn the_next_time_follows_crontab_rules_and_the_zone() {
        for (expression, zone, now, wanted) in [
            ("0 9 * * 0", "UTC", "2026-12-25T12:00:00Z", "2026-12-27T09:00:00Z"),
            ("0 9 * * 7", "Asia/Tokyo", "2026-12-25T12:00:00Z", "2026-12-27T00:00:00Z"),
            ("0 0 1 * mon", "UTC", "2026-12-25T12:00:00Z", "2026-12-28T00:00:00Z"),
            ("5/20 * * * *", "UTC", "2026-12-25T12:05:00Z", "2026-12-25T12:25:00Z"),
            ("@daily", "UTC", "2026-12-25T12:00:30Z", "2026-12-26T00:00:00Z"),
            ("30 2 * * *", "Europe/Berlin", "2027-03-28T00:00:00Z", "2027-03-28T01:30:00Z"),
            ("* * * * *", "Europe/Berlin", "2027-10-31T00:59:10Z", "2027-10-31T01:00:00Z"),
        ] {
            let next = Crontab::new(expression, TimeZone::get(zone).unwrap()).unwrap().next_after(now.parse().unwrap());
            assert_eq!(next, wanted.parse().ok(), "{expression} in {zone}");
        }
        assert!(
            ["61 * * * *", "* * * *", "0 * * * * *", "0 0 30 2 *"]
                .iter()
                .all(|bad| Crontab::new(bad, TimeZone::UTC).is_err())
        );
    }

    #[test]
    fn a_day_may_be_named_by_its_place_in_the_month() {
        for (days, wanted) in [
            ("L * *", "01-31"),
            ("LW * *", "01-29"),
            ("16W * *", "01-15"),
            ("? * tue#2", "01-12"),
            ("* * 4L", "01-28"),
            ("8-14 * +mon", "01-11"),
        ] {
            let crontab = Crontab::new(&format!("0 0 {days}"), TimeZone::UTC).unwrap();
            let next = crontab.next_after("2027-01-01T00:00:00Z".parse().unwrap());
            assert_eq!(next, format!("2027-{wanted}T00:00:00Z").parse().ok(), "{days}");
        }
    }
}
