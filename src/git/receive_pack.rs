//! A push of one ref, with a pack of our own making.

use std::io::{self, Read};

use git2::Oid;

use super::protocol::{Connection, FLUSH, as_line, line, read_refs};
use super::ref_update::{HostReport, RefStatus, RefUpdate};

/// Of a refusal, which names one ref.
const MAX_REPORT: usize = 64 << 10;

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

pub(super) fn send(host: &mut dyn Connection, update: &RefUpdate<'_>, mut pack: Vec<u8>) -> io::Result<HostReport> {
    let refs = read_refs(host)?;
    update.confirm(refs.tip(&update.name).unwrap_or(Oid::ZERO_SHA1)).map_err(io::Error::other)?;
    // With bands, the host sends its hooks' words beside its report.
    let has_bands = refs.can("side-band-64k");
    let bands = if has_bands { " side-band-64k" } else { "" };
    let command = format!("{} {} {}\0 report-status{bands}", update.from, update.to, update.name);
    if update.to.is_zero() {
        pack.clear();
    }
    pack.splice(..0, (as_line(&command) + FLUSH).into_bytes());
    host.send(pack)?;
    read_report(host, has_bands)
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
