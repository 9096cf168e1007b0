//! The pack that a push sends. Each new version of a folder or file is stored as its difference from the last one,
//! which is known here without a search. See git's `gitformat-pack`.

use std::collections::HashMap;
use std::io::{self, Write};
use std::path::Path;

use git2::{Indexer, ObjectType, Oid};

use crate::model::{Blob, BlobContent, Difference, deflate, object_id, sha1};

/// Git's own default. A host reads a whole chain to get at its last object.
const MAX_CHAIN: u8 = 50;
const COMMIT: usize = 1;
const TREE: usize = 2;
const BLOB: usize = 3;
/// A difference from an object that is named by its id, which every host accepts.
const REF_DELTA: usize = 7;
/// The signature, the version, and room for the number of objects.
const HEADER: &[u8] = b"PACK\0\0\0\x02\0\0\0\0";

pub(super) struct Pack {
    bytes: Vec<u8>,
    /// Each object so far, with the length of the chain of differences that leads to it.
    chains: HashMap<Oid, u8>,
}

impl Pack {
    pub(super) fn new() -> Self {
        Self { bytes: HEADER.to_vec(), chains: HashMap::new() }
    }

    pub(super) fn add_blob(&mut self, blob: &Blob) -> io::Result<Oid> {
        if self.chains.insert(blob.id, 0).is_some() {
            return Ok(blob.id);
        }
        match &blob.content {
            BlobContent::Deflated(deflated) => self.entry(BLOB, blob.size, &[deflated]),
            BlobContent::Changed(change) if change.0.id != blob.id && self.chains.contains_key(&change.0.id) => {
                let delta = delta(change.0.size, &change.1);
                self.entry(REF_DELTA, delta.len(), &[change.0.id.as_bytes(), &deflate(&delta)?]);
            }
            BlobContent::Changed(_) => self.entry(BLOB, blob.size, &[&deflate(&blob.bytes()?)?]),
        }
        Ok(blob.id)
    }

    pub(super) fn add_commit(&mut self, text: &str) -> io::Result<Oid> {
        let id = object_id(ObjectType::Commit, text.as_bytes())?;
        self.chains.insert(id, 0);
        self.entry(COMMIT, text.len(), &[&deflate(text.as_bytes())?]);
        Ok(id)
    }

    /// `like` is an earlier version of the folder. It is used only if it is in this pack.
    pub(super) fn add_tree(&mut self, content: &[u8], like: Option<(Oid, &[u8])>) -> io::Result<Oid> {
        let id = object_id(ObjectType::Tree, content)?;
        if self.chains.contains_key(&id) {
            return Ok(id);
        }
        if let Some((base, before)) = like
            && let Some(&chain) = self.chains.get(&base)
            && chain < MAX_CHAIN
        {
            let delta = delta(before.len(), &Difference::between(before, content));
            self.entry(REF_DELTA, delta.len(), &[base.as_bytes(), &deflate(&delta)?]);
            self.chains.insert(id, chain + 1);
        } else {
            self.entry(TREE, content.len(), &[&deflate(content)?]);
            self.chains.insert(id, 0);
        }
        Ok(id)
    }

    fn entry(&mut self, kind: usize, size: usize, parts: &[&[u8]]) {
        // The kind stands between the size's lowest four bits and the rest.
        put_number(&mut self.bytes, (size >> 4 << 7) | (kind << 4) | (size & 0xf));
        for part in parts {
            self.bytes.extend_from_slice(part);
        }
    }

    pub(super) fn finish(mut self) -> io::Result<Vec<u8>> {
        let count = u32::try_from(self.chains.len()).map_err(io::Error::other)?;
        self.bytes[HEADER.len() - 4..HEADER.len()].copy_from_slice(&count.to_be_bytes());
        let checksum = sha1(&[&self.bytes])?;
        self.bytes.extend(checksum.as_bytes());
        Ok(self.bytes)
    }
}

/// Writes a finished pack and its index into a new folder.
pub(super) fn store(pack: &[u8], folder: &Path) -> io::Result<()> {
    /// libgit2 may take the end of a mapped window for the end of the data. It maps anew after each piece.
    const PIECE: usize = 64 << 10;
    std::fs::create_dir(folder)?;
    let mut indexer = Indexer::new(None, folder, 0, false).map_err(io::Error::other)?;
    pack.chunks(PIECE).try_for_each(|piece| indexer.write_all(piece))?;
    indexer.commit().map(drop).map_err(io::Error::other)
}

/// Seven bits to a byte, the lowest first.
fn put_number(out: &mut Vec<u8>, mut number: usize) {
    while number >= 0x80 {
        out.push(number.to_le_bytes()[0] | 0x80);
        number >>= 7;
    }
    out.push(number.to_le_bytes()[0]);
}

/// Copies what both start and end with, and spells out the middle.
fn delta(size_before: usize, difference: &Difference) -> Vec<u8> {
    const MAX_COPY: usize = 0xffff;
    const MAX_INSERT: usize = 0x7f;
    /// A copy with four bytes of offset and two of length.
    const COPY: u8 = 0b1011_1111;
    let Difference { head, middle, tail } = difference;
    let copy = |out: &mut Vec<u8>, start: usize, end: usize| {
        for offset in (start..end).step_by(MAX_COPY) {
            out.push(COPY);
            out.extend(&offset.to_le_bytes()[..4]);
            out.extend(&(end - offset).min(MAX_COPY).to_le_bytes()[..2]);
        }
    };
    let mut out = Vec::new();
    put_number(&mut out, size_before);
    put_number(&mut out, head + middle.len() + tail);
    copy(&mut out, 0, *head);
    for piece in middle.chunks(MAX_INSERT) {
        put_number(&mut out, piece.len());
        out.extend(piece);
    }
    copy(&mut out, size_before - tail, size_before);
    out
}

#[cfg(test)]
#[test]
fn a_pack_of_several_windows_is_stored_whole() {
    let home = tempfile::tempdir().unwrap();
    super::library::set_up().unwrap();
    let repository = git2::Repository::init_bare(&home).unwrap();
    let mut pack = Pack::new();
    // Empty blocks give no output, like the tables that start a real block, and fill nearly all of this pack.
    let padded = |text: &String| {
        let blob = Blob::new(text).unwrap();
        let deflated = deflate(text.as_bytes()).unwrap();
        let (header, rest) = deflated.split_at(2);
        Blob {
            content: BlobContent::Deflated([header, &[0, 0, 0, 0xff, 0xff].repeat(4000), rest].concat().into()),
            ..blob
        }
    };
    let texts: Vec<_> = (0..200).map(|number| number.to_string()).collect();
    let ids: Vec<_> = texts.iter().map(|text| pack.add_blob(&padded(text)).unwrap()).collect();
    let folder = home.path().join("objects/pack");
    std::fs::remove_dir(&folder).unwrap();
    store(&pack.finish().unwrap(), &folder).unwrap();
    assert!(ids.iter().zip(&texts).all(|(&id, text)| repository.find_blob(id).unwrap().content() == text.as_bytes()));
}

#[cfg(test)]
#[test]
fn versions_of_a_file_are_sent_as_differences_and_read_back() {
    let home = tempfile::tempdir().unwrap();
    super::library::set_up().unwrap();
    let repository = git2::Repository::init_bare(&home).unwrap();
    let mut text = (0..10_000).map(|line| format!("key{line}: 1.0\n")).collect::<Vec<_>>().concat();
    let mut versions = vec![(Blob::new(&text).unwrap(), text.clone())];
    for line in (0..10_000).step_by(83) {
        let tag = ["1.0.0", "2", "1.1"][line % 3];
        let after = text.replace(&format!("key{line}: 1.0\n"), &format!("key{line}: {tag}\n"));
        versions.push((versions.last().unwrap().0.followed_by(&text, &after).unwrap(), after.clone()));
        text = after;
    }
    // Commits that are joined leave versions out.
    versions.drain(10..20);
    let mut pack = Pack::new();
    for (blob, _) in &versions {
        pack.add_blob(blob).unwrap();
    }
    let (pack, folder) = (pack.finish().unwrap(), home.path().join("objects/pack"));
    assert!(pack.len() < 3 * text.len(), "{}", pack.len());
    std::fs::remove_dir(&folder).unwrap();
    store(&pack, &folder).unwrap();
    for (blob, text) in &versions {
        assert!(repository.find_blob(blob.id).unwrap().content() == text.as_bytes());
        assert!(blob.bytes().unwrap() == text.as_bytes());
    }
}
