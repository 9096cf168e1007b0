//! A push over HTTP, in git's `gitprotocol-pack`. libgit2 could only send a pack of its own making.

use std::io::{self, Read};

use git2::Oid;

use super::http;
use super::ref_update::{HostReport, RefStatus, RefUpdate};

/// Of a refusal, which names one ref.
const MAX_REPORT: usize = 64 << 10;

/// The next line, which starts with its length in four hex digits. A length of 0 ends a section.
fn line(from: &mut impl Read) -> io::Result<Option<Vec<u8>>> {
    let mut digits = [0; 4];
    from.read_exact(&mut digits)?;
    let length = usize::from_str_radix(&String::from_utf8_lossy(&digits), 16).map_err(io::Error::other)?;
    let Some(length) = length.checked_sub(digits.len()) else { return Ok(None) };
    let mut line = vec![0; length];
    from.read_exact(&mut line)?;
    match line.strip_prefix(b"ERR ") {
        Some(words) => Err(io::Error::other(String::from_utf8_lossy(words))),
        None => Ok(Some(line)),
    }
}

/// Where the host has `name`, and whether it can send its hooks' words beside its report.
fn advertised(mut refs: impl Read, name: &str) -> io::Result<(Option<Oid>, bool)> {
    // The first section names the service.
    while line(&mut refs)?.is_some() {}
    let mut tip = None;
    let mut has_bands = false;
    while let Some(line) = line(&mut refs)? {
        let line = String::from_utf8_lossy(&line);
        let (entry, abilities) = line.trim_end().split_once('\0').unwrap_or((line.trim_end(), ""));
        has_bands |= abilities.split(' ').any(|ability| ability == "side-band-64k");
        tip = tip.or(entry.split_once(' ').filter(|(_, other)| *other == name).and_then(|(id, _)| id.parse().ok()));
    }
    Ok((tip, has_bands))
}

fn read_report(mut answer: impl Read, has_bands: bool) -> io::Result<HostReport> {
    let mut report = HostReport::default();
    let mut lines = Vec::new();
    if has_bands {
        while let Some(line) = line(&mut answer)? {
            match line.split_first() {
                Some((1, part)) => lines.extend(part.iter().take(MAX_REPORT - lines.len())),
                Some((_, words)) => report.add_hook_output(words),
                None => {}
            }
        }
    } else {
        answer.take(MAX_REPORT as u64).read_to_end(&mut lines)?;
    }
    let mut lines = lines.as_slice();
    while let Ok(Some(line)) = line(&mut lines) {
        match String::from_utf8_lossy(&line).trim_end().splitn(3, ' ').collect::<Vec<_>>()[..] {
            ["ok", _] => report.status = RefStatus::Updated,
            ["ng", _, why] => report.status = RefStatus::Refused(why.to_owned()),
            _ => {}
        }
    }
    Ok(report)
}

/// Must be called within `Remote::over_http`.
pub(super) fn send(update: &RefUpdate<'_>, mut pack: Vec<u8>) -> Result<HostReport, git2::Error> {
    let garbled = |error: io::Error| {
        git2::Error::new(git2::ErrorCode::GenericError, git2::ErrorClass::Net, format!("the push broke off: {error}"))
    };
    let (tip, has_bands) = advertised(http::receive_pack(None)?, &update.name).map_err(garbled)?;
    update.confirm(tip.unwrap_or(Oid::ZERO_SHA1))?;
    let bands = if has_bands { " side-band-64k" } else { "" };
    let command = format!("{} {} {}\0 report-status{bands}", update.from, update.to, update.name);
    if update.to.is_zero() {
        pack.clear();
    }
    pack.splice(..0, format!("{:04x}{command}0000", command.len() + 4).into_bytes());
    read_report(http::receive_pack(Some(pack))?, has_bands).map_err(garbled)
}

#[cfg(test)]
#[test]
fn only_an_ok_for_the_ref_confirms_a_push() {
    let status = |answer: &str, has_bands| read_report(answer.as_bytes(), has_bands).map(|report| report.status).ok();
    assert_eq!(status("000eunpack ok\n0014ok refs/heads/a\n0000", false), Some(RefStatus::Updated));
    assert_eq!(
        status("0007\x02no000f\x010013ng a n000e\x01ot today\n0000", true),
        Some(RefStatus::Refused("not today".into()))
    );
    assert_eq!(status("000eunpack ok\n0000", false), Some(RefStatus::Unknown));
    assert_eq!([status("0009\x01", true), status("<html>", true), status("000bERR no\n", true)], [None, None, None]);
}
