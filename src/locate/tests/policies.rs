use super::*;

#[test]
fn a_hold_comment_counts_on_and_above_the_tags_line_in_any_layer() {
    let is_held = |scene: Scene| scene.binding().hold().is_some();
    let in_values = |text: &str| through_ref(&[("v.yaml", text)]).annotate("web.helm.image-tag", "image.tag");
    for (text, wanted) in [
        ("image:\n  tag: 1.0.0 # tagwright: hold\n", true),
        ("\u{feff}image:\r\n  tag: \"1.0.0\"\t#Tagwright:HOLD, see the incident\r\n", true),
        ("image: {tag: 1.0.0, x: 1} # rolled back; tagwright : hold\n", true),
        ("v: &v 1.0.0 # tagwright: hold\nimage:\n  tag: *v\n", true),
        ("v: &v 1.0.0\nimage:\n  tag: *v # tagwright: hold\n", true),
        ("image:\r\n  # tagwright: hold\r\n  tag: 1.0.0\r\n", true),
        ("image:\n  x: 1 # tagwright: hold\n  tag: 1.0.0\n", false),
        ("image:\n  tag: 1.0.0 # tagwright: skip\n", true),
        ("image:\n  tag: 1.0.0 # tagwright: holding\n", false),
        ("image:\n  tag: 1.0.0\n  x: 1 # tagwright: hold\n", false),
    ] {
        assert_eq!(is_held(in_values(text)), wanted, "{text}");
        assert_eq!(is_held(in_values(text).annotate("write-back-method", "argocd")), wanted, "{text}");
    }
    let held = values("1.0.0 # tagwright: hold");
    assert!(is_held(through_ref(&[("base.yaml", &held), ("env.yaml", &values("1.0.0"))])));

    let kustomization = format!("resources: [pod.yaml]\nimages:\n- name: {WEB}\n  newTag: 1.0.0 # tagwright: hold\n");
    let pod = format!("spec: {{containers: [{{image: {WEB}}}]}}");
    let overlay =
        Scene::new(&folder("app", &json!({})), &[("app/kustomization.yaml", &kustomization), ("app/pod.yaml", &pod)]);
    assert!(is_held(overlay.clone()) && is_held(overlay.target("kustomization")));

    let parameter = "helm:\n  parameters:\n  - name: image.tag\n    value: 1.0.0 # tagwright: hold\n";
    for file in ["app/.argocd-source-shop.yaml", "app/.argocd-source.yaml"] {
        let files = [("app/Chart.yaml", ""), ("app/values.yaml", &values("0.1.0")), (file, parameter)];
        assert!(is_held(Scene::new(&folder("app", &json!({})), &files)), "{file}");
    }
}

#[test]
fn a_new_pin_goes_to_the_digest_key_where_there_is_one() {
    let pinned = |scene: Scene| {
        let to = Version::new("2.0.0".parse().unwrap(), Some(new_digest()));
        let edit = edit_files(&[(&scene.annotate("pin-digest", "true").binding(), &to)], false).remove(0).unwrap();
        String::from_utf8(edit.files[0].1.bytes().unwrap().unwrap()).unwrap().replace(new_digest().as_str(), "D")
    };
    let helm = |more: &str| pinned(through_ref(&[("v.yaml", &(values("1.0.0") + more))]));
    assert_eq!(helm(""), values("2.0.0@D"));
    assert_eq!(helm("  sha: ''\n"), values("2.0.0@D") + "  sha: ''\n");
    assert_eq!(helm("  digest: \"\"\n"), values("2.0.0") + "  digest: \"D\"\n");
    assert_eq!(helm("  digest:\n"), values("2.0.0") + "  digest: D\n");
    let entry = |rest: &str| format!("images:\n- name: {WEB}\n  newTag: {rest}\n");
    let overlay = Scene::new(&folder("app", &json!({})), &[("app/kustomization.yaml", &entry("1.0.0"))]);
    assert_eq!(pinned(overlay.target("kustomization")), entry("2.0.0\n  digest: D"));
}
