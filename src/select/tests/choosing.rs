use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use crate::model::*;
use crate::select::*;

/// A tag, the image that it names (which is signed if it starts with `+`), and the year in which that was built for amd64 (or, if negative, for arm64).
type Pushed<'a> = (&'a str, &'a str, i16);

struct Case<'a> {
    policy: Policy,
    listed: &'a [Pushed<'a>],
    /// Has a manifest, but is missing from the list.
    unlisted: &'a [Pushed<'a>],
}

fn case<'a>(strategy: Strategy, listed: &'a [Pushed<'a>]) -> Case<'a> {
    let amd64 = if strategy.goes_by_text() { Vec::new() } else { vec!["linux/amd64".parse().unwrap()] };
    let policy = Policy {
        level: None,
        strategy,
        allow: None,
        extract: None,
        ignore: Vec::new(),
        platforms: amd64,
        pin: false,
        min_age: None,
        signed: false,
    };
    Case { policy, listed, unlisted: &[] }
}

fn semver(range: &str) -> Strategy {
    Strategy::Semver((!range.is_empty()).then(|| range.parse().unwrap()))
}

impl Case<'_> {
    /// The images `blocked` and `incomplete` cannot be pulled.
    fn build(&self, tag: &Tag) -> Pulled<Arc<Build>> {
        let (image, year) = match self.listed.iter().chain(self.unlisted).find(|pushed| pushed.0 == tag.as_str()) {
            None => return Err(Unpullable::NoManifest),
            Some((_, "blocked", _)) => return Err(Unpullable::Blocked),
            Some((_, "incomplete", _)) => return Err(Unpullable::Incomplete),
            Some(&(_, image, year)) => (image, year),
        };
        let (id, created) = (Digest::of(image.as_bytes()), format!("{:04}-01-01T00:00:00Z", year.abs()).parse().ok());
        let platforms = vec![if year < 0 { "linux/arm64" } else { "linux/amd64" }.parse().unwrap()];
        Ok(Arc::new(Build {
            digest: id.clone(),
            variant: (year >= 0).then_some(Variant { id, created: if year == 0 { None } else { created } }),
            platforms,
        }))
    }

    fn supply(&self, need: Need, facts: &mut Facts) {
        match need {
            Need::Tags => {
                facts.tags = Some(Arc::new(TagList::new(
                    self.listed.iter().map(|pushed| pushed.0.parse().unwrap()),
                    HashMap::new(),
                )))
            }
            Need::Digest(tag) => {
                facts.digests.extend([(tag.clone(), self.build(&tag).map(|build| build.digest.clone()))])
            }
            Need::Builds(tags) => facts.builds.extend(tags.into_iter().map(|tag| (tag.clone(), self.build(&tag)))),
            Need::Release(version) => drop(facts.releases.insert(version, Some(crate::model::Release::default()))),
            Need::Signature(digest) => {
                let signed = self
                    .listed
                    .iter()
                    .any(|(_, image, _)| image.starts_with('+') && Digest::of(image.as_bytes()) == digest);
                facts.signatures.insert(digest, signed);
            }
        }
    }

    fn run(&self, current: &str) -> Run {
        together(&[(self, current)]).remove(0)
    }

    fn decide(&self, current: &str) -> String {
        self.run(current).decision
    }

    /// It is New Year 2026.
    fn older_than_years(mut self, years: u64) -> Self {
        self.policy.min_age = Some(Duration::from_hours(years * 365 * 24));
        self
    }

    fn with(mut self, change: impl FnOnce(&mut Policy)) -> Self {
        change(&mut self.policy);
        self
    }
}

struct Run {
    /// With each digest as the name of its image.
    decision: String,
    reason: String,
    rejections: Vec<(Tag, Rejection)>,
    facts: Facts,
}

/// `tag@image` stands for that image's digest.
fn together(group: &[(&Case<'_>, &str)]) -> Vec<Run> {
    let pinned = |text: &str| {
        text.split_once('@').map_or(text.to_owned(), |(tag, image)| format!("{tag}@{}", Digest::of(image.as_bytes())))
    };
    let currents: Vec<Version> = group.iter().map(|(_, current)| pinned(current).parse().unwrap()).collect();
    let (mut facts, now): (Vec<_>, _) =
        (group.iter().map(|_| Facts::default()).collect(), "2026-01-01T00:00:00Z".parse().unwrap());
    loop {
        let query = |index: usize| Query {
            within: None,
            promoted: None,
            skipped: &[],
            name: ["web", "job"][index],
            policy: &group[index].0.policy,
            current: &currents[index],
            facts: &facts[index],
            now,
        };
        let choices = match choose(&(0..group.len()).map(query).collect::<Vec<_>>()) {
            Ok(choices) => choices,
            Err((index, need)) => {
                group[index].0.supply(need, &mut facts[index]);
                continue;
            }
        };
        let lost: Vec<_> =
            choices.iter().enumerate().map(|(index, choice)| rejections(&query(index), choice)).collect();
        let run = |(((choice, rejections), facts), (case, _)): (((Choice, _), _), &(&Case<'_>, _))| {
            let decision = if let Decision::Move(to) = &choice.decision {
                to.to_string()
            } else {
                format!("{:?}", choice.decision)
            };
            let named =
                |text: String, (_, image, _): &Pushed<'_>| text.replace(Digest::of(image.as_bytes()).as_str(), image);
            Run { decision: case.listed.iter().fold(decision, named), reason: choice.reason, rejections, facts }
        };
        return choices.into_iter().zip(lost).zip(facts).zip(group).map(run).collect();
    }
}

/// Tags that are each an image of their own.
fn plain(tags: &str) -> Vec<Pushed<'_>> {
    tags.split(' ').map(|tag| (tag, tag, 2024)).collect()
}

#[test]
fn semver_prefers_dotted_releases_and_never_steps_back() {
    for (range, current, tags, wanted) in [
        ("", "1.0.0", "1.0.0 1.9.0 1.10.0 2.0.0-rc1 8675309 latest", "1.10.0"),
        ("", "1.0.0-a", "1.0.0-a 1.0.0-b", "1.0.0-b"),
        ("", "20240301", "1.0.0 20240301 20240302", "20240302"),
        ("", "latest", "latest 7 12", "12"),
        ("", "1.4.0", "1.4 1.4.0 v1.4.0", "Stay"),
        ("", "2.0.0-rc.1", "1.9.0 2.0.0-rc.1", "Ahead"),
        ("1.x", "2.0.0", "1.9.0 2.0.0", "1.9.0"),
        ("", "2.0.0", "1.9.0", "1.9.0"),
        ("3.x", "1.0.0", "1.0.0 2.0.0", "NoCandidate"),
        ("", "", "1.0.0", "1.0.0"),
    ] {
        assert_eq!(case(semver(range), &plain(tags)).decide(current), wanted, "{current} among {tags} in `{range}`");
    }
}

#[test]
fn no_dotted_version_gives_way_to_lower_numbers() {
    for (range, current, others, wanted) in [
        ("", "1.25.7.5604", "0.9.17", "Ahead"),
        ("", "1.25.7.5604", "1.25.7", "Ahead"),
        ("", "1.25.7.5604", "1.26.0", "1.26.0"),
        ("", "1.25.7.5604", "8675309", "NoCandidate"),
        ("1.x", "1.25.7.5604-abc", "1.2.0", "Ahead"),
        ("0.x", "1.25.7.5604", "0.9.17", "0.9.17"),
        ("", "V8.2", "8.1.0", "Ahead"),
        ("", "version-1.8.0_392", "1.8.0", "Ahead"),
        ("", "1.2.3rc1", "1.2.3", "1.2.3"),
        ("", "2.0.0-rc.010", "2.0.0-rc.9", "NoCandidate"),
        ("", "alpine3.19", "1.27.0", "1.27.0"),
        ("", "2.0.0-rc10", "2.0.0-rc2 2.0.0-rc9", "Stay"),
        ("2.x-0", "2.0.0-rc10", "2.0.0-rc9 2.0.0-rc11", "2.0.0-rc11"),
        ("", "2.0.0-rc.10", "2.0.0-rc9", "Stay"),
        ("", "2.0.0-rc10", "2.0.0-rc9 2.0.0", "2.0.0"),
        ("", "2.0.0-rc10", "2.0.1-rc1", "2.0.1-rc1"),
        ("", "2.0.0-beta5", "2.0.0-rc1", "2.0.0-rc1"),
        ("", "1.2.3-debian-11-r10", "1.2.3-debian-11-r9", "Stay"),
    ] {
        let tags = format!("{current} {others}");
        assert_eq!(case(semver(range), &plain(&tags)).decide(current), wanted, "{current} among {others} in `{range}`");
    }
    let run = case(semver(""), &plain("2.0.0-rc9 2.0.0-rc10")).run("2.0.0-rc10");
    assert_eq!(run.rejections[0].1.to_string(), "its number is lower than that of the current tag 2.0.0-rc10");
}

#[test]
fn lower_numbers_are_taken_if_the_current_tag_is_gone_or_filtered_out() {
    for (current, lower) in [("1.25.7.5604", "0.9.17"), ("2.0.0-rc10", "2.0.0-rc9")] {
        assert_eq!(case(semver(""), &plain(lower)).decide(current), lower);
        let tags = format!("{current} {lower}");
        let filtered = case(semver(""), &plain(&tags))
            .with(|policy| policy.ignore = vec![current.parse().unwrap()])
            .decide(current);
        assert_eq!(filtered, lower);
    }
}

#[test]
fn a_tag_that_the_list_omits_but_the_registry_has_stays() {
    let lagging = Case { unlisted: &[("2.0.0", "b", 2024)], ..case(semver(""), &[("1.9.0", "a", 2024)]) };
    assert_eq!(lagging.decide("2.0.0"), "Ahead");
}

#[test]
fn only_the_users_filters_permit_a_step_back() {
    let mut filtered = case(Strategy::Alphabetical, &[("a", "a", 2024), ("b", "b", -2024), ("c", "c", -2024)]);
    filtered.policy.platforms = vec!["linux/amd64".parse().unwrap()];
    assert_eq!(filtered.decide("b"), "Stay");
    filtered.policy.ignore = vec!["b".parse().unwrap()];
    assert_eq!(filtered.decide("b"), "a");
}

#[test]
fn artifacts_are_never_chosen() {
    let signature = format!("sha256-{}.sig", "a".repeat(64));
    let listed = [("main-1", "a", 2024), (signature.as_str(), "b", 2025), ("main-buildcache", "c", 2025)];
    assert_eq!(case(Strategy::Alphabetical, &listed).decide("main-0"), "main-1");
}

#[test]
fn a_pin_follows_its_tag() {
    let pinned = case(semver(""), &[("1.0.0", "a", 2023), ("1.1.0", "b", 2024)]);
    assert_eq!(pinned.decide("1.0.0@a"), "1.1.0@b");
}

#[test]
fn newest_build_orders_by_time_and_holds_where_time_says_nothing() {
    let decide = |current, listed: &[Pushed<'_>]| case(Strategy::NewestBuild, listed).decide(current);
    assert_eq!(
        decide(
            "z",
            &[
                ("z", "old", 2020),
                ("latest", "new", 2024),
                ("a1", "new", 2024),
                ("a2", "new", 2024),
                ("arm", "x", -2025)
            ]
        ),
        "a2"
    );
    assert_eq!(decide("a", &[("a", "one", 2024), ("b", "other", 2024)]), "Tie");
    assert_eq!(decide("a", &[("a", "one", 1970), ("b", "other", 1980)]), "Tie");
    assert_eq!(decide("nix", &[("old", "one", 2020), ("nix", "other", 1970)]), "Tie");
    assert_eq!(decide("arm", &[("old", "one", 2020), ("arm", "other", -2024)]), "Tie");
    assert_eq!(decide("a", &[("a", "one", 2020), ("b", "undated", 0)]), "Unknowable");
    assert_eq!(decide("gone", &[("a", "one", 2020)]), "a");
}

#[test]
fn a_tag_that_cannot_be_pulled_is_passed_over_wherever_manifests_are_read() {
    for (image, why) in [("blocked", Unpullable::Blocked), ("incomplete", Unpullable::Incomplete)] {
        let listed = [("0", image, 2019), ("1", "+a", 2020), ("2", "+b", 2021), ("3", image, 2022)];
        for (case, wanted) in [
            (case(Strategy::NewestBuild, &listed), "2"),
            (case(semver(""), &listed).older_than_years(1), "2"),
            (case(semver(""), &listed).with(|policy| policy.platforms = vec!["linux/amd64".parse().unwrap()]), "2"),
            (case(semver(""), &listed).with(|policy| policy.pin = true), "2@+b"),
            (case(semver(""), &listed).with(|policy| policy.signed = true), "2@+b"),
        ] {
            let run = case.run("1");
            assert_eq!(run.decision, wanted);
            assert_eq!(run.rejections[0], ("3".parse().unwrap(), Rejection::Unpullable(why)));
            let run = case.run(wanted);
            assert!(run.decision == "Stay" && run.reason.ends_with(&format!("since {why}")), "{}", run.reason);
        }
        assert_eq!(case(semver(""), &listed).decide("1@+a"), "2@+b");
        assert_eq!(case(Strategy::Digest("3".parse().unwrap()), &listed).decide("3@old"), "Unknowable");
        assert_eq!(case(Strategy::NewestBuild, &listed[3..]).decide("gone"), "Unknowable");
    }
}

#[test]
fn a_current_tag_that_cannot_be_pulled_permits_no_step_back() {
    for image in ["blocked", "incomplete"] {
        let listed = [("1", "a", 2020), ("2", image, 2021)];
        assert_eq!(case(Strategy::NewestBuild, &listed).decide("2"), "Unknowable");
        let ignoring = case(Strategy::NewestBuild, &listed).with(|policy| policy.ignore = vec!["2".parse().unwrap()]);
        assert_eq!(ignoring.decide("2"), "1");
        assert_eq!(case(semver(""), &listed).with(|policy| policy.pin = true).decide("2@old"), "Stay");
        for (strategy, wanted) in [(semver(""), "Ahead"), (Strategy::NewestBuild, "Unknowable")] {
            assert_eq!(Case { unlisted: &listed[1..], ..case(strategy, &listed[..1]) }.decide("2"), wanted);
        }
    }
}

#[test]
fn an_unchanged_digest_costs_one_request() {
    let tracking = case(Strategy::Digest("edge".parse().unwrap()), &[("edge", "a", 2024)]);
    assert_eq!(
        [tracking.decide("edge"), tracking.decide("edge@old"), tracking.decide("@a")],
        ["edge@a", "edge@a", "Stay"]
    );
    let Run { decision, facts, .. } = tracking.run("edge@a");
    assert!(decision == "Stay" && facts.digests.len() == 1 && facts.builds.is_empty() && facts.tags.is_none());
    assert_eq!(case(Strategy::Digest("edge".parse().unwrap()), &[]).decide("edge"), "Unknowable");
}

#[test]
fn each_better_looking_tag_has_its_reason() {
    let listed = ["0.9.0", "1.1.0", "1.2.0-rc1", "1.3.0", "99", "latest"].map(|tag| (tag, tag, 2024));
    let mut filtered = case(semver(""), &listed);
    filtered.policy.ignore = vec!["1.3.*".parse().unwrap()];
    let lost = filtered.run("0.9.0").rejections;
    let wanted = [
        ("99", Rejection::OneNumber),
        ("1.3.0", Rejection::Ignored("1.3.*".into())),
        ("1.2.0-rc1", Rejection::Prerelease),
        ("latest", Rejection::NotAVersion),
    ];
    assert_eq!(lost, wanted.map(|(tag, rejection)| (tag.parse().unwrap(), rejection)));
}

#[test]
fn numeric_order_reads_digits_as_numbers() {
    let huge = format!("b-1{}", "0".repeat(40));
    for (current, tags, wanted) in [
        ("build-26", "build-26 build-99 build-225 latest", "build-225"),
        ("2026-9-1", "2026-9-1 2026-09-30 2026-10-1", "2026-10-1"),
        ("b-7", "b-7 b-007", "Stay"),
        ("latest", "latest b-1", "b-1"),
        ("b-9", &format!("b-9 {huge}"), &huge),
    ] {
        assert_eq!(case(Strategy::Numeric, &plain(tags)).decide(current), wanted, "{tags}");
    }
    assert_eq!(
        Case { unlisted: &[("b-10", "x", 2024)], ..case(Strategy::Numeric, &plain("b-9")) }.decide("b-10"),
        "Ahead"
    );
}

#[test]
fn each_ordering_strategy_goes_by_the_extracted_part() {
    let pattern: Pattern = r"^(?P<hash>\w+)-(.+)$".parse().unwrap();
    let listed = plain("fff-1.9.0 aaa-1.10.0 bbb-2.0.0 zzz-x latest");
    let decide = |strategy, template, current| {
        let extract = Some(Extract::new(&pattern, template).unwrap().into());
        case(strategy, &listed)
            .with(|policy| (policy.allow, policy.extract) = (Some(pattern.clone()), extract))
            .decide(current)
    };
    assert_eq!(decide(semver("1.x"), "$2", "fff-1.9.0"), "aaa-1.10.0");
    assert_eq!(decide(Strategy::Numeric, "${2}", "fff-1.9.0"), "bbb-2.0.0");
    assert_eq!(decide(Strategy::Alphabetical, "$hash", "fff-1.9.0"), "zzz-x");
    assert!(["$3", "$2x", "${nope}", "${2", "2", "$"].iter().all(|template| Extract::new(&pattern, template).is_err()));
}

#[test]
fn a_pin_is_added_and_follows_a_new_push() {
    let listed = [("1.0.0", "a", 2023), ("2.0.0-rc1", "b", 2024)];
    let pinning = case(semver(""), &listed).with(|policy| policy.pin = true);
    let decisions = ["0.9.0", "1.0.0", "1.0.0@old", "1.0.0@a", "2.0.0-rc1@old"].map(|current| pinning.decide(current));
    assert_eq!(decisions, ["1.0.0@a", "1.0.0@a", "1.0.0@a", "Stay", "2.0.0-rc1@b"]);
    assert_eq!(pinning.older_than_years(5).decide("1.0.0@old"), "Wait(TooYoung)");
}

#[test]
fn the_best_tag_that_is_old_enough_wins_and_no_older_one_is_looked_at() {
    let listed = [("1", "a", 2020), ("2", "b", 2021), ("3", "c", 2025), ("4", "d", 2026)];
    for strategy in [semver(""), Strategy::Numeric, Strategy::NewestBuild] {
        let patient = case(strategy, &listed).older_than_years(2);
        assert_eq!(
            ["1", "2", "3", "4"].map(|current| patient.decide(current)),
            ["2", "Wait(TooYoung)", "Wait(TooYoung)", "Stay"]
        );
    }
    let run = case(semver(""), &listed).older_than_years(2).run("0");
    assert!(
        run.facts.builds.len() == 3 && run.reason.ends_with("3 is old enough at 2027-01-01T00:00:00Z"),
        "{}",
        run.reason
    );
    let undated = [("1", "a", 2020), ("2", "b", 2021), ("3", "c", 1970)];
    assert_eq!(case(semver(""), &undated).older_than_years(2).decide("1"), "Wait(Undated)");
    assert_eq!(
        case(Strategy::Digest("4".parse().unwrap()), &listed).older_than_years(2).decide("4@old"),
        "Wait(TooYoung)"
    );
}

#[test]
fn only_a_signed_digest_is_written_and_never_an_older_one() {
    let listed = [("1", "+a", 2020), ("2", "+b", 2021), ("3", "c", 2022), ("4", "d", 2023)];
    for strategy in [semver(""), Strategy::NewestBuild] {
        let strict = case(strategy, &listed).with(|policy| policy.signed = true);
        let decisions = ["1", "2", "2@+b", "3", "4@old"].map(|current| strict.decide(current));
        assert_eq!(decisions, ["2@+b", "2@+b", "Wait(Unsigned)", "Wait(Unsigned)", "Wait(Unsigned)"]);
        assert_eq!(strict.run("1").rejections[0], ("4".parse().unwrap(), Rejection::Unsigned));
    }
}

#[test]
fn a_group_takes_the_best_tag_that_qualifies_for_all() {
    let (webs, jobs) = (plain("1.0 1.1 1.2 1.3"), [("1.0", "a", 2020), ("1.1", "b", 2020), ("1.2", "c", 2026)]);
    let (web, job, patient) =
        (case(semver(""), &webs), case(semver(""), &jobs), case(semver(""), &jobs).older_than_years(1));
    let decide = |group: &[(&Case<'_>, &str)]| together(group).into_iter().map(|run| run.decision).collect::<Vec<_>>();
    assert_eq!(decide(&[(&web, "1.0"), (&job, "1.1")]), ["1.2", "1.2"]);
    assert_eq!(decide(&[(&job, "1.0"), (&web, "1.2")]), ["1.2", "Stay"]);
    assert_eq!(decide(&[(&web, "1.0"), (&patient, "1.0")]), ["1.1", "1.1"]);
    assert_eq!(decide(&[(&web, "1.1"), (&patient, "1.1")]), ["Wait(TooYoung)", "Wait(TooYoung)"]);
    assert_eq!(decide(&[(&web, "1.3"), (&job, "1.0")]), ["Ahead", "Wait(Group)"]);
    assert_eq!(decide(&[(&web, "1.0"), (&case(semver("2.x"), &jobs), "1.0")]), ["NoCandidate", "NoCandidate"]);
    assert_eq!(
        together(&[(&web, "1.0"), (&job, "1.0")])[0].rejections[0].1.to_string(),
        "for job of its group, not there, or not allowed"
    );
}

/// What `current` becomes.
fn limited(strategy: Strategy, level: &str, current: &str, tags: &str) -> String {
    let listed = plain(tags);
    let mut case = case(strategy, &listed);
    case.policy.level = Level::parse(level);
    together(&[(&case, current)]).remove(0).decision
}

#[test]
fn compatible_keeps_the_form_of_the_tag() {
    for (current, tags, level, wanted) in [
        ("7.2.4-alpine", "7.4.1-alpine 8.0.0-alpine 7.5.0 7.6-alpine 7.9.0-bookworm", "", "7.4.1-alpine"),
        ("7.2.4-alpine", "7.2.9-alpine 7.4.1-alpine", "patch", "7.2.9-alpine"),
        ("7.2.4", "8.0.0 2021.12.16 9.0.0-alpine", "major", "8.0.0"),
        ("v1.9", "v1.10 v1.10.2 1.11 v2.0 v1.12-rc1", "", "v1.10"),
        ("0.4.1", "0.4.7 0.5.0", "", "0.4.7"),
        ("0.4.1", "0.4.7 0.5.0 1.0.0", "minor", "0.5.0"),
        ("0.0.3", "0.0.3 0.0.4", "", "Stay"),
        ("16", "16 17", "", "Stay"),
        ("1.25.7.5604", "1.26.0.1 1.30.0 2.0.0.0", "", "1.26.0.1"),
        ("16.3.0-debian-12-r3", "16.4.0-debian-12-r2 16.4.0-debian-12-r10", "", "16.4.0-debian-12-r10"),
        ("16.3.0-debian-12-r3", "16.4.0-debian-12-r0 16.5.0-debian-11-r9", "", "16.4.0-debian-12-r0"),
        ("1.0-arm32v6", "1.1-arm32v6 1.2-arm32v7 1.2-arm64v8", "", "1.1-arm32v6"),
        ("1.0-ga1b2c3d", "1.1-ga1b2c3d 1.2-ga9b9c9d", "", "1.1-ga1b2c3d"),
        ("1.2-alpine3.20", "1.2-alpine3.21 1.3-alpine3.9", "", "1.2-alpine3.21"),
        ("1.5.0", "1.4.0", "", "Ahead"),
        ("latest", "1.0.0", "major", "NoCandidate"),
        ("sha-3f2a1b9", "sha-8f1a7b2", "major", "NoCandidate"),
    ] {
        assert_eq!(limited(Strategy::Compatible(None), level, current, tags), wanted, "{current} among {tags}");
    }
    let in_range = |current| {
        limited(Strategy::Compatible(Some("7 - 8".parse().unwrap())), "", current, "8.1.0-alpine 9.0.0-alpine")
    };
    assert_eq!([in_range("7.2.4-alpine"), in_range("9.0.0-alpine")], ["8.1.0-alpine", "Ahead"]);
}

#[test]
fn a_level_limits_semver_too() {
    assert_eq!(
        ["patch", "minor", "major"].map(|level| limited(semver(""), level, "1.0.0", "1.0.1 v1.1 2.0.0")),
        ["1.0.1", "v1.1", "2.0.0"]
    );
}

#[test]
fn a_chart_follows_pre_releases_only_until_there_is_a_release() {
    for (current, versions, wanted) in [
        ("1.0.0", "1.0.0 1.1.0-rc.1", "Stay"),
        ("1.1.0-rc.1", "1.0.0 1.1.0-rc.2", "1.1.0-rc.2"),
        ("1.1.0-rc.1", "1.1.0 1.2.0-rc.1", "1.1.0"),
        ("1.2", "1.2 1.3", "1.3"),
        ("1.2", "1.2.0 1.3.0", "Floating"),
    ] {
        assert_eq!(limited(Strategy::Chart(None), "", current, versions), wanted, "{current} among {versions}");
    }
}
