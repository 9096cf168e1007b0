//! One job in a fresh folder, with no credentials, no plugins, no network, and limits on time, memory and output.

use std::borrow::Cow;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::Duration;

use regex::Regex;
use tokio::process::Command;

use crate::model::{RenderFailure, RenderJob, Tool};
use crate::net::{ProgramLimits, one_line, run_program_with};

/// Charts as large as Argo CD's own take half a second, 90 MiB and 2 MB of output.
const LIMITS: ProgramLimits =
    ProgramLimits { time: Duration::from_secs(20), output_bytes: 16 << 20, error_bytes: 1 << 20 };
const MAX_MEMORY: u64 = 512 << 20;
/// Nothing listens there, so a request that was overlooked when the job was made goes nowhere.
const CLOSED_PROXY: &str = "http://127.0.0.1:1";

/// How Go and Helm say that a template never ends. They have no exit code for it.
const ENDLESS: [&str; 5] = [
    "out of memory",
    "cannot allocate memory",
    "stack overflow",
    "exceeded maximum template depth",
    "has a nested reference name",
];

/// The program on `PATH`.
pub fn find_tool(tool: Tool) -> Option<PathBuf> {
    let is_program =
        |path: &PathBuf| path.metadata().is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0);
    let folders = std::env::var_os("PATH")?;
    let found = std::env::split_paths(&folders).map(|folder| folder.join(tool.to_string())).find(is_program)?;
    std::path::absolute(found).ok()
}

/// Gives what the last call printed.
pub(super) async fn run(job: &RenderJob) -> Result<String, RenderFailure> {
    let find = |tool| find_tool(tool).ok_or(RenderFailure::MissingTool(tool));
    let program = find(job.tool)?;
    let helm = if job.needs_helm { Some(find(Tool::Helm)?) } else { None };
    let top = tokio::task::block_in_place(|| write_files(job));
    let top = top.map_err(|error| RenderFailure::Local(format!("its files cannot be written: {error}")))?;
    let mut manifests = Vec::new();
    for (position, arguments) in job.calls.iter().enumerate() {
        let mut command = Command::new(&program);
        command.args(arguments).current_dir(top.path().join("files").join(job.folder.as_str()));
        if position + 1 == job.calls.len()
            && let Some(helm) = &helm
        {
            command.arg("--helm-command").arg(helm);
        }
        manifests = call(&mut command, top.path()).await?;
    }
    Ok(String::from_utf8_lossy(&manifests).into_owned())
}

/// Only plain files are written, at paths that cannot leave the folder.
fn write_files(job: &RenderJob) -> std::io::Result<tempfile::TempDir> {
    let top = tempfile::TempDir::with_prefix("tagwright-render-")?;
    let files = top.path().join("files");
    std::fs::create_dir(top.path().join("home"))?;
    std::fs::create_dir_all(files.join(job.folder.as_str()))?;
    for (path, bytes) in &job.files {
        std::fs::create_dir_all(files.join(path.parent().as_str()))?;
        std::fs::write(files.join(path.as_str()), bytes)?;
    }
    Ok(top)
}

async fn call(command: &mut Command, top: &Path) -> Result<Vec<u8>, RenderFailure> {
    let home = top.join("home");
    // With an empty folder as `PATH`, Kustomize finds no `git`.
    command.env_clear().envs(["HOME", "TMPDIR", "PATH"].map(|name| (name, &home)));
    command.envs(["HTTP_PROXY", "HTTPS_PROXY"].map(|name| (name, CLOSED_PROXY)));
    command.env("GOMEMLIMIT", (MAX_MEMORY / 2).to_string());
    let mut has_started = false;
    let limit = |process| {
        has_started = true;
        limit_resources(process);
    };
    let ended = match run_program_with(command, &[], LIMITS, limit).await {
        Ok(ended) => ended,
        Err(failure) if has_started => return Err(RenderFailure::PastLimit(failure.cause)),
        Err(failure) => return Err(RenderFailure::Local(failure.cause)),
    };
    if ended.succeeded {
        return Ok(ended.output);
    }
    let errors = String::from_utf8_lossy(&ended.errors).replace(&format!("{}/files/", top.display()), "");
    if let Some(sign) = ENDLESS.iter().find(|sign| errors.contains(*sign)) {
        return Err(RenderFailure::PastLimit(format!("gave up on a template that does not end ({sign})")));
    }
    let errors = without_values(&errors);
    // Helm names each template on the way before it says what went wrong.
    let errors = errors.rsplit("error calling include: ").next().unwrap_or_default();
    // Kustomize goes on with the whole command line of its `helm`.
    let errors = errors.split(": unable to run: '").next().unwrap_or_default();
    let is_noise = |line: &&str| line.starts_with("Use --debug") || line.starts_with("# Warning");
    match one_line(errors.lines().filter(|line| !is_noise(line)).collect::<Vec<_>>().join(" ").as_bytes()) {
        words if words.is_empty() => Err(RenderFailure::PastLimit("was killed".into())),
        words => Err(RenderFailure::Refused(words.trim_start_matches("Error: ").to_owned())),
    }
}

/// A failed check of a chart's schema quotes the value, which may be a password.
fn without_values(errors: &str) -> Cow<'_, str> {
    static QUOTED: LazyLock<Result<Regex, regex::Error>> =
        LazyLock::new(|| Regex::new(r"(at '[^']*': )'.*' (?:(does not match pattern .*)|(is not valid [\w-]+).*)"));
    QUOTED.as_ref().map_or(errors.into(), |quoted| quoted.replace_all(errors, "${1}its value $2$3"))
}

/// The limit on processor time also ends a `helm` that Kustomize has started, and that outlives it.
#[cfg(target_os = "linux")]
fn limit_resources(process: u32) {
    use rustix::process::{Pid, Resource, Rlimit, prlimit};
    let Some(process) = i32::try_from(process).ok().and_then(Pid::from_raw) else { return };
    for (resource, limit) in [(Resource::Data, MAX_MEMORY), (Resource::Cpu, 2 * LIMITS.time.as_secs())] {
        // It fails only if the process has ended, or already has a lower limit.
        let _ = prlimit(Some(process), resource, Rlimit { current: Some(limit), maximum: Some(limit) });
    }
}

#[cfg(not(target_os = "linux"))]
fn limit_resources(_: u32) {}

#[cfg(test)]
#[test]
fn a_schemas_error_keeps_the_key_and_loses_the_value() {
    let errors = "- at '/password': 'it\\'s me' does not match pattern '^[0-9]+$'\n\
        - at '/db/url': 'a b:c@d' is not valid uri: parse \"a b:c@d\"\n- at '/port': got string, want integer";
    let wanted = "- at '/password': its value does not match pattern '^[0-9]+$'\n\
        - at '/db/url': its value is not valid uri\n- at '/port': got string, want integer";
    assert_eq!(without_values(errors), wanted);
}
