//! The pack that a push sends. Each new version of a folder is stored as its difference from the last one,
//! which is known here without a search. See git's `gitformat-pack`.

use std::collections::HashMap;
use std::io::{self, Write};

use aws_lc_rs::digest::{Context, SHA1_FOR_LEGACY_USE_ONLY};
use flate2::Compression;
use flate2::write::ZlibEncoder;
use git2::{ObjectType, Oid};

/// Git's own default. A host reads a whole chain to get at its last object.
const MAX_CHAIN: u8 = 50;
/// A difference from an object that is named by its id, which every host accepts.
const REF_DELTA: u8 = 7;
/// The signature, the version, and room for the number of objects.
const HEADER: &[u8] = b"PACK\0\0\0\x02\0\0\0\0";

pub(super) struct Pack {
    bytes: Vec<u8>,
    /// Each object so far, with the length of the chain of differences that leads to it.
    chains: HashMap<Oid, u8>,
    deflater: ZlibEncoder<Vec<u8>>,
}

impl Pack {
    pub(super) fn new() -> Self {
        let deflater = ZlibEncoder::new(Vec::new(), Compression::fast());
        Self { bytes: HEADER.to_vec(), chains: HashMap::new(), deflater }
    }

    /// `like` is an earlier version of the object. It is used only if it is in this pack.
    pub(super) fn add(&mut self, kind: ObjectType, content: &[u8], like: Option<(Oid, &[u8])>) -> io::Result<Oid> {
        let id = sha1(&[format!("{kind} {}\0", content.len()).as_bytes(), content])?;
        if self.chains.contains_key(&id) {
            return Ok(id);
        }
        let chain = like.and_then(|(base, _)| self.chains.get(&base)).map(|length| length + 1);
        let chain = chain.filter(|&length| length <= MAX_CHAIN);
        match like.filter(|_| chain.is_some()) {
            Some((base, before)) => self.entry(REF_DELTA, base.as_bytes(), &delta(before, content))?,
            None => self.entry(u8::try_from(kind.raw()).map_err(io::Error::other)?, &[], content)?,
        }
        self.chains.insert(id, chain.unwrap_or(0));
        Ok(id)
    }

    fn entry(&mut self, kind: u8, base: &[u8], data: &[u8]) -> io::Result<()> {
        // The kind stands between the size's lowest four bits and the rest.
        let size = data.len();
        put_number(&mut self.bytes, (size >> 4 << 7) | (usize::from(kind) << 4) | (size & 0xf));
        self.bytes.extend(base);
        self.deflater.write_all(data)?;
        self.bytes.extend(self.deflater.reset(Vec::new())?);
        Ok(())
    }

    pub(super) fn finish(mut self) -> io::Result<Vec<u8>> {
        let count = u32::try_from(self.chains.len()).map_err(io::Error::other)?;
        self.bytes[HEADER.len() - 4..HEADER.len()].copy_from_slice(&count.to_be_bytes());
        let checksum = sha1(&[&self.bytes])?;
        self.bytes.extend(checksum.as_bytes());
        Ok(self.bytes)
    }
}

fn sha1(parts: &[&[u8]]) -> io::Result<Oid> {
    let mut context = Context::new(&SHA1_FOR_LEGACY_USE_ONLY);
    for part in parts {
        context.update(part);
    }
    Oid::from_bytes(context.finish().as_ref()).map_err(io::Error::other)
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
fn delta(before: &[u8], after: &[u8]) -> Vec<u8> {
    const MAX_COPY: usize = 0xffff;
    const MAX_INSERT: usize = 0x7f;
    /// A copy with four bytes of offset and two of length.
    const COPY: u8 = 0b1011_1111;
    let same = |(old, new): &(&u8, &u8)| old == new;
    let head = before.iter().zip(after).take_while(same).count();
    let tail = before[head..].iter().rev().zip(after[head..].iter().rev()).take_while(same).count();
    let copy = |out: &mut Vec<u8>, start: usize, end: usize| {
        for offset in (start..end).step_by(MAX_COPY) {
            out.push(COPY);
            out.extend(&offset.to_le_bytes()[..4]);
            out.extend(&(end - offset).min(MAX_COPY).to_le_bytes()[..2]);
        }
    };
    let mut out = Vec::new();
    put_number(&mut out, before.len());
    put_number(&mut out, after.len());
    copy(&mut out, 0, head);
    for piece in after[head..after.len() - tail].chunks(MAX_INSERT) {
        put_number(&mut out, piece.len());
        out.extend(piece);
    }
    copy(&mut out, before.len() - tail, before.len());
    out
}
