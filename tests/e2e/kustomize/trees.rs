//! Seeded Kustomize trees: a base, perhaps an overlay and a component, and the Application's own kustomization.

use serde_json::{Map, Value, json};

/// The tags that the trees have. The rule's range is `1.x`.
pub const OLD: [&str; 2] = ["1.0.0", "1.1.0"];
pub const OTHER_LINE: &str = "0.9.0";

/// `argocd` stands for that method, and `NAME` for the tree's folder.
pub const TARGETS: [&str; 9] = [
    "argocd",
    "",
    "application:NAME/application.yaml",
    "kustomization",
    "kustomization:../base",
    "kustomization:../component",
    "manifests",
    "manifests:../base",
    "helmvalues:../base/shop.yaml",
];

pub struct Tree {
    /// The folder that holds its files, and its Application's name.
    pub name: String,
    pub files: Vec<(String, String)>,
    /// The source's `kustomize` block.
    pub settings: Map<String, Value>,
    pub target: &'static str,
    pub kustomize_name: Option<String>,
    pub has_status: bool,
}

/// SplitMix64, so that a seed gives the same tree everywhere.
struct Dice(u64);

impl Dice {
    fn below(&mut self, count: usize) -> usize {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        usize::try_from((mixed ^ (mixed >> 31)) >> 40).unwrap() % count
    }

    fn percent(&mut self, chance: usize) -> bool {
        self.below(100) < chance
    }

    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())].clone()
    }
}

#[derive(Clone)]
struct Workload {
    name: &'static str,
    api_version: &'static str,
    kind: &'static str,
    /// The keys down to the Pod's spec.
    keys: &'static [&'static str],
}

const WORKLOADS: [Workload; 4] = [
    Workload { name: "shop", api_version: "apps/v1", kind: "Deployment", keys: &["spec", "template", "spec"] },
    Workload { name: "once", api_version: "v1", kind: "Pod", keys: &["spec"] },
    Workload {
        name: "backup",
        api_version: "batch/v1",
        kind: "CronJob",
        keys: &["spec", "jobTemplate", "spec", "template", "spec"],
    },
    Workload {
        name: "canary",
        api_version: "argoproj.io/v1alpha1",
        kind: "Rollout",
        keys: &["spec", "template", "spec"],
    },
];

impl Workload {
    fn with(&self, containers: Value) -> Value {
        let mut object = Value::from_iter([("containers", containers)]);
        for key in self.keys.iter().rev() {
            object = json!({*key: object});
        }
        let metadata = json!({"name": self.name, "labels": {"app": self.name}});
        json!({"apiVersion": self.api_version, "kind": self.kind, "metadata": metadata, "spec": object["spec"]})
    }
}

struct Drawing<'a> {
    dice: Dice,
    image: &'a str,
    digest: &'a str,
    /// Whether the resources call the image `app`, for an entry to rename.
    is_renamed: bool,
    /// Those that the kustomization at hand can see.
    workloads: Vec<Workload>,
    files: Vec<(String, String)>,
}

/// `digest` is that of the image's tags.
pub fn draw(seed: usize, image: &str, digest: &str) -> Tree {
    let mut dice = Dice(seed as u64);
    let (name, target, is_renamed) = (format!("tree{seed:05}"), TARGETS[seed % TARGETS.len()], dice.percent(30));
    let mut drawing = Drawing { dice, image, digest, is_renamed, workloads: Vec::new(), files: Vec::new() };
    // Entries mask most writes to manifests, so those trees get fewer.
    let entries = if target.starts_with(['m', 'h']) { 12 } else { 40 };
    let mut settings = Map::new();

    drawing.kustomization("base", json!({}), 2, entries);
    let below = if drawing.dice.percent(30) {
        drawing.kustomization("middle", json!({"resources": ["../base"]}), 0, entries);
        "../middle"
    } else {
        "../base"
    };
    let mut own = json!({drawing.dice.pick(&["resources", "resources", "resources", "bases"]): [below]});
    if target.ends_with("component") || drawing.dice.percent(25) {
        let component = json!({"apiVersion": "kustomize.config.k8s.io/v1alpha1", "kind": "Component"});
        drawing.kustomization("component", component, 0, entries);
        if drawing.dice.percent(40) {
            settings.insert("components".into(), json!(["../component"]));
        } else {
            own["components"] = json!(["../component"]);
        }
    }
    let workloads = usize::from(target == "manifests" || drawing.dice.percent(25));
    drawing.kustomization("app", own, workloads, entries);
    if drawing.dice.percent(12) {
        let (target, patch) = drawing.patch();
        settings.insert("patches".into(), json!([{"target": target, "patch": yaml(&patch)}]));
    }
    if drawing.dice.percent(entries / 2) {
        settings.insert("images".into(), json!([drawing.override_text()]));
    }

    let Drawing { mut dice, files, .. } = drawing;
    let given = if is_renamed { dice.pick(&["app", "app", image]) } else { dice.pick(&[image, "job"]) };
    Tree {
        files: files.into_iter().map(|(path, text)| (format!("{name}/{path}"), text)).collect(),
        name,
        settings,
        target,
        kustomize_name: dice.percent(20).then(|| given.to_owned()),
        has_status: dice.percent(80),
    }
}

pub fn yaml(value: &Value) -> String {
    serde_saphyr::to_string(value).unwrap()
}

fn push(map: &mut Value, key: &str, item: Value) {
    match &mut map[key] {
        Value::Array(items) => items.push(item),
        missing => *missing = json!([item]),
    }
}

impl Drawing<'_> {
    /// Gives the file's name.
    fn file(&mut self, folder: &str, extension: &str, text: String) -> String {
        let name = format!("file{}.{extension}", self.files.len());
        self.files.push((format!("{folder}/{name}"), text));
        name
    }

    fn tag(&mut self) -> &'static str {
        self.dice.pick(&[OLD[0], OLD[0], OLD[0], OLD[1]])
    }

    fn own_reference(&mut self) -> String {
        let name = if self.is_renamed && self.dice.percent(80) { "app" } else { self.image };
        match self.dice.below(12) {
            0 => name.to_owned(),
            1 => format!("{name}:{}@{}", self.tag(), self.digest),
            _ => format!("{name}:{}", self.tag()),
        }
    }

    fn any_reference(&mut self) -> String {
        match self.dice.below(10) {
            0 => format!("{}:{OTHER_LINE}", self.image),
            1 => "job".into(),
            2..=4 => self.own_reference(),
            _ => "db:1".into(),
        }
    }

    fn override_text(&mut self) -> String {
        let (image, tag) = (self.image, self.tag());
        let texts = [format!("{image}:{tag}"), format!("app={image}:{tag}"), format!("app=*:{tag}"), "db:7".into()];
        self.dice.pick(&texts)
    }

    /// Kustomize reads field names in any case.
    fn spelt(&mut self, key: &str) -> String {
        match self.dice.below(20) {
            0 => key.to_lowercase(),
            1 => key[..1].to_uppercase() + &key[1..],
            _ => key.to_owned(),
        }
    }

    fn entry(&mut self) -> Value {
        let (image, tag) = (self.image, self.tag());
        let entry = match self.dice.below(20) {
            0 => json!({"name": format!("{}/.*", image.rsplit_once('/').unwrap().0), "newTag": tag}),
            1 => json!({"name": format!("{image}:{}", OLD[0]), "newTag": tag}),
            2 => json!({"name": image, "newTag": tag, "digest": self.digest}),
            3 => json!({"name": "job", "newName": image, "newTag": self.dice.pick(&[tag, OTHER_LINE])}),
            4 => json!({"name": "db", "newName": "archive"}),
            5 => json!({"name": self.dice.pick(&["archive", "d.*"]), "newTag": "v3"}),
            6..=9 => json!({"name": "db", "newTag": format!("v{}", self.dice.below(3))}),
            10 => json!({"name": "app", "newName": image, "newTag": tag}),
            11 if self.dice.percent(40) => json!({"name": image, "tagSuffix": "-debug"}),
            _ => json!({"name": image, "newTag": tag}),
        };
        self.respelt(&entry)
    }

    fn respelt(&mut self, entry: &Value) -> Value {
        entry.as_object().unwrap().iter().map(|(key, value)| (self.spelt(key), value.clone())).collect()
    }

    fn selector(&mut self, workload: &Workload) -> Value {
        match self.dice.below(4) {
            0 => json!({"kind": workload.kind}),
            1 => json!({"labelSelector": format!("app={}", workload.name)}),
            _ => json!({"kind": workload.kind, "name": workload.name}),
        }
    }

    /// A target, and a strategic merge patch or a JSON patch for it.
    fn patch(&mut self) -> (Value, Value) {
        let workload = self.dice.pick(&self.workloads);
        let containers = format!("/{}/containers", workload.keys.join("/"));
        let reference = if self.dice.percent(60) { self.own_reference() } else { self.any_reference() };
        let name = self.dice.pick(&["main", "main", "side", "extra"]);
        let added = json!({"name": format!("added{}", self.dice.below(1000)), "image": reference});
        let patch = match self.dice.below(10) {
            0..=2 => json!([{"op": "replace", "path": format!("{containers}/0/image"), "value": reference}]),
            3 => {
                json!([{"op": "add", "path": format!("{containers}/{}", self.dice.pick(&["0", "-"])), "value": added}])
            }
            4 => workload.with(json!([{"name": "side", "$patch": "delete"}])),
            5 => workload.with(json!([{"name": name, "args": ["quiet"]}])),
            _ => workload.with(json!([{"name": name, "image": reference}])),
        };
        (self.selector(&workload), patch)
    }

    fn add_patch(&mut self, folder: &str, fields: &mut Value) {
        let (target, patch) = self.patch();
        let content = if self.dice.percent(50) {
            ("path", self.file(folder, "yaml", yaml(&patch)))
        } else {
            ("patch", yaml(&patch))
        };
        match self.dice.below(4) {
            0 if patch.is_object() => push(fields, "patchesStrategicMerge", content.1.into()),
            0 if target["name"].is_string() => {
                push(fields, "patchesJson6902", json!({"target": target, content.0: content.1}))
            }
            1 if patch.is_object() => push(fields, "patches", json!({content.0: content.1})),
            _ => push(fields, "patches", json!({"target": target, content.0: content.1})),
        }
    }

    fn replacement(&mut self, folder: &str, fields: &mut Value) -> Value {
        let workload = self.dice.pick(&self.workloads);
        let containers = format!("{}.containers", workload.keys.join("."));
        let container = self.dice.pick(&["0", "[name=main]", "[name=side]", "*"]);
        let mut target =
            json!({"select": self.selector(&workload), "fieldPaths": [format!("{containers}.{container}.image")]});
        let name = format!("{folder}-{}", self.dice.below(1000));
        let mut source = json!({"kind": "ConfigMap", "name": name, "fieldPath": "data.value"});
        let mut value = self.any_reference();
        match self.dice.below(6) {
            0 => target["fieldPaths"] = json!(["metadata.labels.app"]),
            // The tag, after a registry's port.
            1 => (value, target["options"]) = (self.tag().into(), json!({"delimiter": ":", "index": 2})),
            2 => source = json!({"kind": workload.kind, "fieldPath": format!("{containers}.[name=main].image")}),
            3 => target["reject"] = json!([{"name": "shop"}]),
            _ => value = self.own_reference(),
        }
        let generator = if self.dice.percent(50) {
            json!({"name": name, "literals": [format!("value={value}")]})
        } else {
            json!({"name": name, "envs": [self.file(folder, "env", format!("value={value}\n"))]})
        };
        push(fields, "configMapGenerator", generator);
        json!({"source": source, "targets": [target]})
    }

    fn transformer(&mut self, folder: &str, fields: &mut Value) -> String {
        let mut transformer = match self.dice.below(6) {
            0 => {
                let (target, patch) = self.patch();
                json!({"kind": "PatchTransformer", "target": target, "patch": yaml(&patch)})
            }
            1 => json!({"kind": "ReplacementTransformer", "replacements": [self.replacement(folder, fields)]}),
            2 => {
                let specs = json!([{"path": "metadata/labels", "create": true}]);
                json!({"kind": "LabelTransformer", "labels": {"team": "a"}, "fieldSpecs": specs})
            }
            _ => json!({"kind": "ImageTagTransformer", "imageTag": self.entry()}),
        };
        json_patch::merge(&mut transformer, &json!({"apiVersion": "builtin", "metadata": {"name": "step"}}));
        if self.dice.percent(30) { yaml(&transformer) } else { self.file(folder, "yaml", yaml(&transformer)) }
    }

    /// `workloads` is the most that it adds, and `entries` the chance of each further entry.
    fn kustomization(&mut self, folder: &str, mut fields: Value, workloads: usize, entries: usize) {
        for number in 0..workloads {
            if number > 0 && self.dice.percent(60) {
                break;
            }
            let unused: Vec<_> =
                WORKLOADS.into_iter().filter(|new| self.workloads.iter().all(|old| old.name != new.name)).collect();
            let workload = if self.workloads.is_empty() { unused[0].clone() } else { self.dice.pick(&unused) };
            let main = if number == 0 { self.own_reference() } else { self.any_reference() };
            let containers = json!([{"name": "main", "image": main}, {"name": "side", "image": self.any_reference()}]);
            self.files.push((format!("{folder}/{}.yaml", workload.name), yaml(&workload.with(containers))));
            push(&mut fields, "resources", format!("{}.yaml", workload.name).into());
            self.workloads.push(workload);
        }
        let images = self.spelt("images");
        if self.is_renamed && self.dice.percent(50) {
            let mut entry = json!({"name": "app", "newName": self.image});
            if self.dice.percent(entries + 20) {
                entry["newTag"] = self.tag().into();
            }
            push(&mut fields, &images, self.respelt(&entry));
        }
        while self.dice.percent(entries) {
            let list = if self.dice.percent(12) { "imageTags" } else { &images };
            push(&mut fields, list, self.entry());
        }
        if self.dice.percent(entries / 8) {
            for tag in ["v1", "v2"] {
                push(&mut fields, &images, json!({"name": "db", "newTag": tag}));
            }
        }
        while self.dice.percent(22) {
            self.add_patch(folder, &mut fields);
        }
        if self.dice.percent(12) {
            let mut replacement = self.replacement(folder, &mut fields);
            if self.dice.percent(40) {
                replacement = json!({"path": self.file(folder, "yaml", yaml(&replacement))});
            }
            let key = self.spelt("replacements");
            push(&mut fields, &key, replacement);
        }
        if self.dice.percent(12) {
            let (key, transformer) = (self.spelt("transformers"), self.transformer(folder, &mut fields));
            push(&mut fields, &key, transformer.into());
        }
        if self.dice.percent(20) {
            fields[self.dice.pick(&["namePrefix", "nameSuffix", "namespace"])] = folder.into();
        }
        // Kustomize refuses one that is empty.
        fields["commonAnnotations"] = json!({"from": folder});
        self.files.push((format!("{folder}/kustomization.yaml"), yaml(&fields)));
    }
}
