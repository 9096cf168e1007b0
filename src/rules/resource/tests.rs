use std::sync::Arc;

use serde_json::{Value, json};

use super::spec::Spec;
use super::*;
use crate::model::ANNOTATION_PREFIX;
use crate::rules::{Review, Rule, RuleEntry, TrackedApp};

fn metadata(name: &str, annotations: &[(&str, &str)]) -> Value {
    let annotations: Value =
        annotations.iter().map(|(key, value)| (format!("{ANNOTATION_PREFIX}{key}"), *value)).collect();
    json!({"name": name, "labels": {"tier": "web"}, "annotations": annotations})
}

fn resource(name: &str, annotations: &[(&str, &str)], spec: &Value) -> Arc<Resource> {
    let object = json!({"metadata": metadata(name, annotations), "spec": spec});
    Arc::new(Resource::from_json(&object.to_string(), "team").unwrap()).confined_unless_in("argocd")
}

fn shop(annotations: &[(&str, &str)], resources: &[Arc<Resource>]) -> TrackedApp {
    TrackedApp::from_json(&json!({"metadata": metadata("shop", annotations)}).to_string(), "team")
        .unwrap()
        .under(resources)
}

fn rule(tracked: &TrackedApp, index: usize) -> &Rule {
    tracked.entries()[index].rule.as_ref().unwrap()
}

fn reference(pattern: &str, alias: &str) -> Value {
    json!({"namePattern": pattern, "images": [{"alias": alias, "imageName": format!("acme/{alias}")}]})
}

#[test]
fn the_most_specific_reference_takes_the_application() {
    let taken = |references: &[&Value]| {
        let tracked = shop(&[], &[resource("r", &[], &json!({"applicationRefs": references}))]);
        tracked.entries().iter().map(RuleEntry::label).collect::<String>()
    };
    let selecting = |selector: Value| json!({"labelSelectors": selector, "namePattern": "*", "images": reference("*", "selected")["images"]});
    let requiring = |operator, values: &[&str]| {
        selecting(json!({"matchExpressions": [{"key": "tier", "operator": operator, "values": values}]}))
    };
    let (any, prefix, exact) = (reference("*", "any"), reference("sh*", "prefix"), reference("shop", "exact"));
    let selected = selecting(json!({"matchLabels": {"tier": "web"}}));
    assert_eq!(
        [taken(&[&any, &prefix]), taken(&[&prefix, &selected]), taken(&[&selected, &exact])],
        ["prefix", "selected", "exact"]
    );
    assert_eq!(taken(&[&json!({"namePattern": "shop", "useAnnotations": true}), &any]), "any");
    for (operator, values, wanted) in [
        ("In", &["web"][..], "selected"),
        ("NotIn", &["web"], "any"),
        ("Exists", &[], "selected"),
        ("DoesNotExist", &[], "any"),
        ("Is", &["web"], ""),
    ] {
        assert_eq!(taken(&[&any, &requiring(operator, values)]), wanted, "{operator}");
    }
    assert_eq!(taken(&[&any, &reference("[", "bad")]), "");
    assert_eq!(taken(&[&reference("s[a-z][mno]*", "sets"), &prefix]), "prefix");
    assert_eq!(taken(&[&prefix, &reference("s[h]o[p]", "sets"), &reference("s[h]op", "longer")]), "longer");
}

#[test]
fn each_field_is_taken_from_the_innermost_level_that_has_it() {
    let spec = json!({
        "commonUpdateSettings": {"updateStrategy": "alphabetical", "allowTags": "regexp:^a", "ignoreTags": ["x"], "forceUpdate": true},
        "writeBackConfig": {"method": "git", "gitConfig": {"branch": "main", "pullRequest": {"github": {}, "labels": ["a"]}}},
        "imagesVerification": {"cosignKey": {"secretName": "cosign", "key": "pub"}},
        "applicationRefs": [{
            "namePattern": "*",
            "commonUpdateSettings": {"allowTags": ""},
            "writeBackConfig": {"gitConfig": {"pullRequest": {"gitlab": {}}}},
            "images": [
                {"alias": "a", "imageName": "a:>=1, <2", "commonUpdateSettings": {"updateStrategy": "semver", "ignoreTags": []}, "manifestTargets": {"plugin": {"spec": "IMAGE"}}},
                {"alias": "b", "imageName": "b", "imagesVerification": {"enabled": false}, "manifestTargets": {"helm": {"tag": "b.tag"}}},
            ],
        }],
    });
    let tracked = shop(&[("a.verify.cosign-key", ""), ("allow-tags", "regexp:old")], &[resource("r", &[], &spec)]);
    let gist =
        |rule: &Rule| format!("{} {} {}", rule.policy.strategy, rule.policy.ignore.len(), rule.policy.allow.is_some());
    let (a, b) = (rule(&tracked, 0), rule(&tracked, 1));
    assert_eq!([gist(a), gist(b)], ["semver in >=1, <2 0 false", "alphabetical 1 false"]);
    assert_eq!(
        (a.cosign_key.as_ref().unwrap().to_string().as_str(), b.policy.signed),
        ("secret:team/cosign#pub", false)
    );
    assert!(a.force && a.plugin.spec.is_some() && b.helm.tag.is_some() && b.git().unwrap().branch.is_some());
    assert!(
        matches!(a.review(), Some(Review::PullRequest { forge: crate::model::ForgeKind::GitLab, labels }) if labels.is_empty())
    );
}

#[test]
fn our_own_annotations_count_on_the_application_and_on_the_resource() {
    let spec =
        json!({"commonUpdateSettings": {"updateStrategy": "semver"}, "applicationRefs": [reference("*", "web")]});
    let resources = [resource("r", &[("min-age", "1h"), ("paused", "true"), ("update-strategy", "numeric")], &spec)];
    let tracked = shop(&[("min-age", "2h"), ("web.pin-digest", "true"), ("job.paused", "false")], &resources);
    let Rule { policy, holds, .. } = rule(&tracked, 0);
    assert_eq!((policy.min_age.unwrap().as_secs(), policy.strategy.to_string().as_str()), (7200, "numeric"));
    assert!(policy.pin && holds.paused && tracked.warnings.is_empty());
}

#[test]
fn with_use_annotations_only_the_verification_comes_from_the_resource() {
    let spec = json!({
        "writeBackConfig": {"method": "git"},
        "imagesVerification": {"cosignKey": {"secretName": "cosign", "key": "pub"}},
        "applicationRefs": [{"namePattern": "*", "useAnnotations": true}],
    });
    let tracked = shop(&[("image-list", "web=acme/web"), ("web.verify.cosign-key", "")], &[resource("r", &[], &spec)]);
    assert!(rule(&tracked, 0).git().is_none() && rule(&tracked, 0).policy.signed);
    assert!(tracked.under(&[]).rules.is_none());
}

#[test]
fn with_use_annotations_an_empty_key_of_an_alias_leaves_the_applications_but_for_ignore_tags() {
    let settings = [
        ("update-strategy", "alphabetical"),
        ("allow-tags", "regexp:^1"),
        ("pull-secret", "env:A"),
        ("ignore-tags", "x"),
    ];
    let emptied = settings.map(|(key, _)| format!("web.{key}"));
    let mut annotations = vec![("image-list", "web=acme/web")];
    annotations.extend(settings.into_iter().chain(emptied.iter().map(|key| (key.as_str(), " "))));
    let spec = json!({"applicationRefs": [{"namePattern": "*", "useAnnotations": true}]});
    let tracked = shop(&annotations, &[resource("r", &[], &spec)]);
    let Rule { policy, pull_secret, .. } = rule(&tracked, 0);
    assert_eq!(policy.strategy.to_string(), "alphabetical");
    assert!(policy.allow.is_some() && pull_secret.is_some() && policy.ignore.is_empty());
}

#[test]
fn two_resources_may_share_an_application_but_not_an_image() {
    let claiming = |name, aliases: &[&str]| {
        let images: Vec<_> = aliases.iter().map(|alias| reference("*", alias)["images"][0].take()).collect();
        resource(name, &[], &json!({"applicationRefs": [{"namePattern": "*", "images": images}]}))
    };
    let tracked = shop(&[], &[claiming("one", &["web", "job"]), claiming("two", &["web", "cron"])]);
    assert_eq!(
        tracked.entries().iter().map(|listed| listed.rule.is_ok()).collect::<Vec<_>>(),
        [false, true, false, true]
    );
}

#[test]
fn a_fault_names_its_field() {
    let faults = |more: Value| {
        let mut spec = json!({"applicationRefs": [reference("*", "web")]});
        json_patch::merge(&mut spec, &more);
        resource("r", &[], &spec).faults().errors.iter().map(|(_, problem)| problem.to_string()).collect::<String>()
    };
    assert_eq!(faults(json!({"namespace": "team"})), "");
    for (more, wanted) in [
        (json!({"commonUpdateSettings": {"allowTags": "^v"}}), "team/r: `allowTags` of web: `^v` lacks the prefix"),
        (json!({"imagesVerification": {}}), "`imagesVerification` of web"),
        (
            json!({"writeBackConfig": {"method": "git", "gitConfig": {"pullRequest": {}}}}),
            "`gitConfig.pullRequest` of web",
        ),
        (json!({"writeBackConfig": {"gitConfig": {"pullRequest": {"github": {}}}}}), "no commit to review"),
        (json!({"applicationRefs": [{"namePattern": "*"}]}), "neither `images` nor"),
        (json!({"namespace": "argocd"}), "not its own"),
    ] {
        assert!(faults(more.clone()).contains(wanted), "{}", faults(more));
    }
}

#[test]
fn an_item_of_a_list_is_one_item_whatever_it_holds() {
    let spec = json!({
        "commonUpdateSettings": {"ignoreTags": ["[a,b]*", " ", "c"]},
        "writeBackConfig": {"method": "git", "gitConfig": {"pullRequest": {"gitea": {}, "labels": ["one, two"]}}},
        "applicationRefs": [reference("*", "web")],
    });
    let tracked = shop(&[], &[resource("r", &[], &spec)]);
    let ignored: Vec<_> = rule(&tracked, 0).policy.ignore.iter().map(ToString::to_string).collect();
    assert_eq!(ignored, ["[a,b]*", "c"]);
    assert!(matches!(rule(&tracked, 0).review(), Some(Review::PullRequest { labels, .. }) if labels == &["one, two"]));
}

#[test]
fn an_image_with_an_empty_alias_keeps_its_verification() {
    let spec = json!({
        "imagesVerification": {"cosignKey": {"secretName": "cosign", "key": "pub"}},
        "applicationRefs": [{"namePattern": "*", "images": [{"alias": "", "imageName": "acme/web"}]}],
    });
    let tracked = shop(&[], &[resource("r", &[], &spec)]);
    assert!(rule(&tracked, 0).alias.is_none() && rule(&tracked, 0).policy.signed && tracked.warnings.is_empty());
}

#[test]
fn a_message_names_the_field_or_the_annotation_that_gave_the_value() {
    let causes = |annotations: &[(&str, &str)], spec: Value| {
        let tracked = shop(annotations, &[resource("r", &[], &spec)]);
        let findings = tracked.entries()[0].rule.as_ref().unwrap_err();
        findings.iter().map(|finding| finding.problem.cause.to_string()).collect::<Vec<_>>()
    };
    let spec = json!({
        "writeBackConfig": {"method": "git", "gitConfig": {"branch": "main:a b"}},
        "applicationRefs": [reference("*", "web")],
    });
    assert_eq!(
        causes(&[("web.min-age", "24")], spec),
        [
            "annotation `web.min-age`: `24` is not understood",
            "the ImageUpdater team/r: `gitConfig.branch` of web: git refuses the branch name `a b`",
        ]
    );
    let spec = json!({"applicationRefs": [{"namePattern": "*", "images": [{"alias": "web", "imageName": "a:1,b"}]}]});
    assert_eq!(causes(&[], spec), ["the ImageUpdater team/r: `imageName` of web: it lists several images"]);

    let spec = json!({"imagesVerification": {}, "applicationRefs": [{"namePattern": "sh*", "useAnnotations": true}]});
    let wanted = "the ImageUpdater team/r: `imagesVerification` of sh*: it names no public key";
    assert_eq!(&*resource("r", &[], &spec).faults().errors[0].1.cause, wanted);
    assert_eq!(causes(&[("image-list", "web")], spec), [wanted]);
}

/// A field that may be left out is not `nullable`, and formats that Kubernetes does not know are dropped.
fn schema<T: schemars::JsonSchema>() -> Value {
    let tidy = |schema: &mut schemars::Schema| drop(["nullable", "title", "$schema"].map(|key| schema.remove(key)));
    let settings = schemars::generate::SchemaSettings::openapi3().with(|settings| settings.inline_subschemas = true);
    settings
        .with_transform(schemars::transform::RecursiveTransform(tidy))
        .into_generator()
        .into_root_schema_for::<T>()
        .into()
}

#[test]
fn the_crd_is_current() {
    let column = |name, kind, path: &str| json!({"name": name, "type": kind, "jsonPath": format!(".status.{path}")});
    let version = json!({
        "name": "v1alpha1", "served": true, "storage": true, "subresources": {"status": {}},
        "additionalPrinterColumns": [
            column("Apps", "integer", "applicationsMatched"),
            column("Images", "integer", "imagesManaged"),
            column("Last Checked", "date", "lastCheckedAt"),
            column("Ready", "string", r#"conditions[?(@.type=="Ready")].status"#),
        ],
        "schema": {"openAPIV3Schema": {"type": "object", "properties": {"spec": schema::<Spec>(), "status": schema::<Status>()}}},
    });
    let names = json!({"kind": "ImageUpdater", "listKind": "ImageUpdaterList", "plural": "imageupdaters", "singular": "imageupdater"});
    let definition = json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("imageupdaters.{GROUP}")},
        "spec": {"group": GROUP, "scope": "Namespaced", "names": names, "versions": [version]},
    });
    let text = format!(
        "# Generated; `UPDATE_DOCS=1 cargo test` rewrites it.\n{}",
        serde_saphyr::to_string(&definition).unwrap()
    );
    crate::assert_generated("deploy/crd.yaml", &text);
}
