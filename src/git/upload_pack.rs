//! A fetch in one request. The mirror knows exactly what it has, so there is nothing to negotiate.

use std::collections::BTreeSet;
use std::io::{self, Read, Write};

use git2::Oid;

use super::protocol::{Error, FLUSH, as_line, line};
use super::refs::Refs;

/// Those that the host has are asked for. Azure DevOps serves no client that lacks `multi_ack_detailed`.
const ABILITIES: [&str; 6] =
    ["multi_ack_detailed", "side-band-64k", "thin-pack", "ofs-delta", "shallow", "no-progress"];
/// Git's word for "all of history".
pub(super) const UNSHALLOW: i32 = i32::MAX;

/// What a mirror holds: the history of each tip, as far as a shallow commit.
#[derive(Clone, Default)]
pub(super) struct Holdings {
    pub tips: BTreeSet<Oid>,
    shallow: BTreeSet<Oid>,
}

impl Holdings {
    /// A host that cannot cut history sends all of it.
    pub(super) fn request(&self, refs: &Refs, wanted: &BTreeSet<Oid>, depth: i32) -> Vec<u8> {
        let mut abilities: Vec<_> = ABILITIES.into_iter().filter(|ability| refs.can(ability)).collect();
        let mut lines = Vec::new();
        for id in wanted {
            let words = [&["want", &id.to_string()], &std::mem::take(&mut abilities)[..]].concat().join(" ");
            lines.push(as_line(&format!("{words}\n")));
        }
        if refs.can("shallow") {
            lines.extend(self.shallow.iter().map(|id| as_line(&format!("shallow {id}\n"))));
            lines.push(as_line(&format!("deepen {depth}\n")));
        }
        lines.push(FLUSH.to_owned());
        lines.extend(self.tips.iter().map(|id| as_line(&format!("have {id}\n"))));
        lines.push(as_line("done\n"));
        lines.concat().into_bytes()
    }

    /// Writes the answer's pack to `pack`, and notes where its history is cut. Gives its size.
    pub(super) fn receive(
        &mut self,
        refs: &Refs,
        answer: &mut (impl Read + ?Sized),
        pack: &mut impl Write,
    ) -> Result<u64, Error> {
        if refs.can("shallow") {
            while let Some(line) = line(answer)? {
                match String::from_utf8_lossy(&line).trim_end().split_once(' ') {
                    Some(("shallow", id)) => self.shallow.extend(id.parse::<Oid>()),
                    Some(("unshallow", id)) => drop(id.parse().map(|id| self.shallow.remove(&id))),
                    _ => return Err(io::Error::other("the host did not say where it cuts the history").into()),
                }
            }
        }
        let mut size = 0;
        let mut store = |part: &[u8]| {
            size += part.len() as u64;
            pack.write_all(part).map_err(|error| git2::Error::from_str(&error.to_string()))
        };
        while let Some(line) = line(answer)? {
            match line.split_first() {
                Some((1, part)) => store(part)?,
                Some((3, words)) => return Err(io::Error::other(String::from_utf8_lossy(words)).into()),
                _ if !refs.can("side-band-64k") && is_last_acknowledgement(&line) => {
                    let mut part = vec![0; 64 << 10];
                    while let length @ 1.. = answer.read(&mut part)? {
                        store(&part[..length])?;
                    }
                    break;
                }
                // Acknowledgements, and progress.
                _ => {}
            }
        }
        Ok(size)
    }
}

/// `NAK`, or `ACK` and an id with no word after it.
fn is_last_acknowledgement(line: &[u8]) -> bool {
    line.trim_ascii_end().split(|&byte| byte == b' ').count() < 3
}

#[cfg(test)]
mod tests {
    use super::*;

    fn host(abilities: &str) -> Refs {
        let mut refs = Refs::default();
        refs.abilities = abilities.split(' ').map(str::to_owned).collect();
        refs
    }

    #[test]
    fn the_next_request_tells_where_the_last_answer_cut_the_history() {
        let [a, b, c] = ["a", "b", "c"].map(|digit| digit.repeat(40).parse::<Oid>().unwrap());
        let (refs, mut pack) = (host("shallow side-band-64k filter"), Vec::new());
        let mut holdings = Holdings { tips: [a].into(), shallow: [a].into() };
        let answer = format!("0035shallow {b}\n0037unshallow {a}\n00000008NAK\n0007\x01PA0007\x02..0007\x01CK0000");
        assert_eq!(holdings.receive(&refs, &mut answer.as_bytes(), &mut pack).unwrap(), 4);
        assert_eq!(pack, b"PACK");
        assert_eq!(
            String::from_utf8(holdings.request(&refs, &[a, c].into(), 1)).unwrap(),
            format!(
                "0048want {a} side-band-64k shallow\n0032want {c}\n0035shallow {b}\n000ddeepen 1\n00000032have {a}\n0009done\n"
            )
        );
        for length in 0..answer.len() {
            assert!(holdings.receive(&refs, &mut &answer.as_bytes()[..length], &mut pack).is_err());
        }
    }

    #[test]
    fn a_plain_host_sends_its_pack_after_the_last_acknowledgement() {
        let (id, mut pack) = ("a".repeat(40), Vec::new());
        let answer = format!("0038ACK {id} common\n0031ACK {id}\nPACK");
        Holdings::default().receive(&host("multi_ack_detailed"), &mut answer.as_bytes(), &mut pack).unwrap();
        assert_eq!(pack, b"PACK");
    }
}
