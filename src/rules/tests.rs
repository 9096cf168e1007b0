use super::*;
use crate::select::Strategy;

fn read(pairs: &[(&str, &str)]) -> (Vec<RuleEntry>, Vec<String>) {
    let annotations = pairs.iter().map(|&(key, value)| (key.to_owned(), value.to_owned())).collect();
    let (rules, warnings) = annotations::read(&annotations, "team");
    (rules.unwrap().unwrap().into(), warnings.iter().map(|finding| finding.problem.to_string()).collect())
}

fn rule(pairs: &[(&str, &str)]) -> Rule {
    read(&[&[("image-list", "web=reg.example/web")], pairs].concat()).0.remove(0).rule.unwrap()
}

#[test]
fn commas_and_signs_inside_a_range_do_not_split_the_list() {
    let list = "a=acme/web:>=2.1, <3,acme/job:>=1 <2\r\n  b = depot:5000/x:^2 ,\n c=redis:7.x@sha256:00,v1/api,7zip";
    let seen: Vec<_> = read(&[("image-list", list)])
        .0
        .into_iter()
        .map(|listed| {
            let rule = listed.rule.unwrap();
            format!(
                "{} {} {}",
                rule.alias.as_deref().unwrap_or_default(),
                rule.one_name().unwrap(),
                rule.policy.strategy
            )
        })
        .collect();
    let wanted = [
        "a acme/web semver in >=2.1, <3",
        " acme/job semver in >=1 <2",
        "b depot:5000/x semver in ^2",
        "c redis semver in 7.x",
        " v1/api semver",
        " 7zip semver",
    ];
    assert_eq!(seen, wanted);
}

#[test]
fn an_images_own_key_replaces_the_applications() {
    let (listed, _) = read(&[
        ("image-list", "shop/api=a, b=b, c"),
        ("update-strategy", "Alphabetical"),
        ("shop_api.update-strategy", " newest-build\n"),
        ("ignore-tags", "x, y"),
        ("b.ignore-tags", ""),
    ]);
    let policies: Vec<_> = listed.into_iter().map(|listed| listed.rule.unwrap().policy).collect();
    assert!(matches!((&policies[0].strategy, &policies[2].strategy), (Strategy::NewestBuild, Strategy::Alphabetical)));
    assert_eq!(policies.iter().map(|policy| policy.ignore.len()).collect::<Vec<_>>(), [2, 0, 2]);
}

#[test]
fn ignore_tags_takes_globs_and_expressions() {
    let policy =
        rule(&[("ignore-tags", "latest, Regexp:^\\d{1,3}$,regexp: ^[a,b]\\[?x, *-rc\nregexp:^y{2,}, z")]).policy;
    let items: Vec<_> = policy.ignore.iter().map(ToString::to_string).collect();
    assert_eq!(items, ["latest", r"regexp:^\d{1,3}$", r"regexp:^[a,b]\[?x", "*-rc", "regexp:^y{2,}", "z"]);
    let tags = ["latest", "123", "1234", "bx1", "1-rc", "yyy", "y", "z"].into_iter();
    assert_eq!(tags.filter(|tag| policy.admits(&tag.parse().unwrap())).collect::<Vec<_>>(), ["1234", "y"]);

    let with = |value| read(&[("image-list", "web=acme/web"), ("ignore-tags", value)]);
    assert!(["regexp:(", "regexp:", "regexp:[a, b"].into_iter().all(|value| with(value).0[0].rule.is_err()));
    assert!(with(r"[^v]*, 1\.?").1.is_empty());
    for value in ["^v.*$", "regex:rc", "a b"] {
        assert!(with(value).1[0].contains("ignores nothing"), "{value}");
    }
}

#[test]
fn targets_and_methods_are_typed() {
    let target =
        |text| rule(&[("write-back-method", "git"), ("web.write-back-target", text)]).git().cloned().unwrap().target;
    assert_eq!(target("helmvalues"), WriteBackTarget::HelmValues(None));
    assert_eq!(target("kustomization:/"), WriteBackTarget::Kustomization(Some("/".into())));
    assert_eq!(target("env/values.yml"), WriteBackTarget::HelmValues(Some("/env/values.yml".into())));
    assert_eq!(target("app/.argocd-source-x.yaml"), WriteBackTarget::OverrideFile("/app/.argocd-source-x.yaml".into()));
    assert_eq!(
        rule(&[("write-back-method", "git:secret:creds")]).git().cloned().unwrap().secret.unwrap().to_string(),
        "team/creds"
    );
    assert!(rule(&[]).git().is_none());
}

#[test]
fn a_value_that_is_not_understood_fails_its_image_alone() {
    for (key, value, wanted) in [
        ("web.update-strategy", "newest", "newest-build"),
        ("web.update-strategy", "digest", "needs a tag"),
        ("web.allow-tags", "^v", "regexp:"),
        ("web.allow-tags", "regexp:(", "unclosed group"),
        ("web.ignore-tags", "a, [", "not a glob"),
        ("web.platforms", "arm64", "os/arch"),
        ("web.force-update", "sure", "`true` or `false`"),
        ("web.pull-secret", "bob:hunter2", "pullsecret:"),
        ("web.extract", "$1", "no expression"),
        ("web.pin-digest", "always", "`true` or `false`"),
        ("web.min-age", "24", "with its unit"),
        ("web.min-age", "5M", "with its unit"),
        ("web.paused", "until monday", "`true` or `false`"),
        ("web.update-window", "9-17", "five fields"),
        ("web.update-window-timezone", "Mars/Olympus", "Europe/Berlin"),
        ("web.verify.cosign-key", "hunter2", "secret:"),
        ("web.helm.image-tag", "a..b", "key path"),
        ("web.write-back-target", "kustomization.yaml", "kustomization[:FOLDER]"),
    ] {
        let (listed, _) = read(&[("image-list", "web=web, job=job"), (key, value)]);
        let message = listed[0].rule.as_ref().unwrap_err()[0].problem.to_string();
        assert!(message.contains(wanted) && !message.contains("hunter2"), "{message}");
        assert!(listed[1].rule.is_ok());
    }
    assert!(read(&[("image-list", "web=web"), ("write-back-method", "Git")]).0[0].rule.is_err());
    assert!(read(&[("image-list", "web=web:latest")]).0[0].rule.is_err());
    let (mixed, _) =
        read(&[("image-list", "a=a, b=b, c=c"), ("group", "g"), ("c.group", ""), ("b.update-strategy", "numeric")]);
    assert_eq!(mixed.iter().map(|listed| listed.rule.is_ok()).collect::<Vec<_>>(), [false, false, true]);
}

#[test]
fn what_has_no_effect_is_warned_of() {
    for (key, value, wanted) in [
        ("web.helm.image_tag", "a", "did you mean `web.helm.image-tag`?"),
        ("wbe.allow-tags", "any", "did you mean `web.allow-tags`?"),
        ("helm.image-tag", "a", "did you mean `web.helm.image-tag`?"),
        ("web.write-back-method", "git", "did you mean `write-back-method`?"),
        ("update-strategy", "alphabetical", "`:1.x` after web has no effect"),
        ("write-back-target", "helmvalues", "no effect under the method `argocd`"),
    ] {
        let (listed, warnings) = read(&[("image-list", "web=web:1.x"), (key, value)]);
        assert!(listed[0].rule.is_ok() && warnings.len() == 1 && warnings[0].contains(wanted), "{warnings:?}");
    }
}

#[test]
fn every_annotation_fills_a_field() {
    for (name, reach) in keys::KEYS.iter().filter(|(name, _)| !name.ends_with("-list")) {
        let key = if *reach == keys::Reach::Application { (*name).to_owned() } else { format!("web.{name}") };
        let given = crate::model::Annotations::from([(key.clone(), "x".to_owned())]);
        let mut fields = fields::RuleFields::default();
        for (kind, _) in keys::LISTS {
            annotations::fill(&mut fields, kind, Some("web"), given.iter());
        }
        assert!(format!("{fields:?}").contains(&format!("Annotation({key:?})")), "{key}");
    }
}

#[test]
fn flags_give_a_rule_and_are_named_in_its_messages() {
    let lists = ["a,b".to_owned(), "c".to_owned()];
    let flags = RuleFlags { image: "web", constraint: Some(">=1,<2"), ignore_tags: &lists, ..RuleFlags::default() };
    let policy = flags.rule().unwrap().policy;
    assert_eq!((policy.strategy.to_string().as_str(), policy.ignore.len()), ("semver in >=1, <2", 3));
    for (flags, wanted) in [
        (RuleFlags { min_age: Some("24"), ..flags }, "--min-age: `24` is not understood"),
        (RuleFlags { credentials: Some("bob"), ..flags }, "--credentials: it names no source of credentials"),
        (RuleFlags { image: "", ..flags }, "the image: it lists no image"),
    ] {
        assert_eq!(&*flags.rule().unwrap_err().cause, wanted);
    }
}

#[test]
fn the_manual_has_every_annotation() {
    let manual = include_str!("../../docs/annotations.md");
    for key in keys::KEYS.iter().map(|(key, _)| key) {
        assert!(manual.contains(&format!("`{key}`")) || manual.contains(&format!("`<alias>.{key}`")), "{key}");
    }
}
