//! A file's text as git stores it: hashed and compressed.

use std::cell::RefCell;
use std::io::{self, Read, Write};
use std::sync::Arc;

use aws_lc_rs::digest::{Context, SHA1_FOR_LEGACY_USE_ONLY};
use flate2::Compression;
use flate2::write::ZlibEncoder;
use git2::{ObjectType, Oid};

/// Git's own default. A host reads a whole chain of differences to get at its last object.
const MAX_CHAIN: u8 = 50;
/// A smaller text is compressed as quickly as it is compared.
const MIN_BYTES_FOR_A_DIFFERENCE: usize = 512;

/// A file's new text, made small at once: a fleet's worth of them waits for one push.
#[derive(Clone)]
pub struct Blob {
    pub id: Oid,
    pub size: usize,
    pub content: BlobContent,
}

#[derive(Clone)]
pub enum BlobContent {
    Deflated(Arc<[u8]>),
    /// The file's text before this one, and what has changed since.
    Changed(Arc<(Blob, Difference)>),
}

#[derive(Clone, PartialEq, Eq)]
pub enum FileChange {
    Put(Blob),
    Delete,
}

impl FileChange {
    /// `None` for a file that is deleted.
    pub fn bytes(&self) -> io::Result<Option<Vec<u8>>> {
        if let Self::Put(blob) = self { blob.bytes().map(Some) } else { Ok(None) }
    }
}

/// Two versions start with the same `head` bytes and end with the same `tail`. Between them the later has `middle`.
pub struct Difference {
    pub head: usize,
    pub middle: Box<[u8]>,
    pub tail: usize,
}

impl Difference {
    pub fn between(before: &[u8], after: &[u8]) -> Self {
        /// Whole blocks are compared many bytes at a time.
        const BLOCK: usize = 256;
        let (mut head, mut tail) = (0, 0);
        for size in [BLOCK, 1] {
            let pairs = before[head..].chunks_exact(size).zip(after[head..].chunks_exact(size));
            head += size * pairs.take_while(|(old, new)| old == new).count();
        }
        for size in [BLOCK, 1] {
            let (old, new) = (&before[head..before.len() - tail], &after[head..after.len() - tail]);
            tail +=
                size * old.rchunks_exact(size).zip(new.rchunks_exact(size)).take_while(|(old, new)| old == new).count();
        }
        Self { head, middle: after[head..after.len() - tail].into(), tail }
    }
}

impl PartialEq for Blob {
    fn eq(&self, other: &Self) -> bool {
        self.id == other.id
    }
}

impl Eq for Blob {}

impl Blob {
    pub fn new(content: impl AsRef<[u8]>) -> io::Result<Self> {
        let content = content.as_ref();
        Self::of(content, BlobContent::Deflated(deflate(content)?.into()))
    }

    /// The next version of this blob, whose text is `before`.
    pub fn followed_by(&self, before: &str, after: &str) -> io::Result<Self> {
        if after.len() < MIN_BYTES_FOR_A_DIFFERENCE || self.chain() >= MAX_CHAIN {
            return Self::new(after);
        }
        let difference = Difference::between(before.as_bytes(), after.as_bytes());
        if difference.middle.len() > after.len() / 8 {
            return Self::new(after);
        }
        Self::of(after.as_bytes(), BlobContent::Changed(Arc::new((self.clone(), difference))))
    }

    fn of(bytes: &[u8], content: BlobContent) -> io::Result<Self> {
        Ok(Self { id: object_id(ObjectType::Blob, bytes)?, size: bytes.len(), content })
    }

    fn chain(&self) -> u8 {
        match &self.content {
            BlobContent::Deflated(_) => 0,
            BlobContent::Changed(change) => change.0.chain() + 1,
        }
    }

    pub fn bytes(&self) -> io::Result<Vec<u8>> {
        match &self.content {
            BlobContent::Deflated(deflated) => {
                let mut bytes = Vec::with_capacity(self.size);
                flate2::read::ZlibDecoder::new(&**deflated).read_to_end(&mut bytes).map(|_| bytes)
            }
            BlobContent::Changed(change) => {
                let (earlier, Difference { head, middle, tail }) = &**change;
                let mut bytes = earlier.bytes()?;
                bytes.splice(*head..earlier.size - tail, middle.iter().copied());
                Ok(bytes)
            }
        }
    }
}

pub fn object_id(kind: ObjectType, content: &[u8]) -> io::Result<Oid> {
    sha1(&[format!("{kind} {}\0", content.len()).as_bytes(), content])
}

pub fn deflate(data: &[u8]) -> io::Result<Vec<u8>> {
    thread_local! {
        /// A new one would cost more than most objects do.
        static DEFLATER: RefCell<ZlibEncoder<Vec<u8>>> = RefCell::new(ZlibEncoder::new(Vec::new(), Compression::fast()));
    }
    // Folders' differences and most commits. Clearing the deflater would take far longer than sending them as they are.
    if let Ok(length @ ..512) = u16::try_from(data.len()) {
        const ONE_STORED_BLOCK: &[u8] = &[0x78, 0x01, 0x01];
        let checksum = adler2::adler32_slice(data).to_be_bytes();
        return Ok([ONE_STORED_BLOCK, &length.to_le_bytes(), &(!length).to_le_bytes(), data, &checksum].concat());
    }
    DEFLATER.with_borrow_mut(|deflater| deflater.write_all(data).and(deflater.reset(Vec::new())))
}

pub fn sha1(parts: &[&[u8]]) -> io::Result<Oid> {
    let mut context = Context::new(&SHA1_FOR_LEGACY_USE_ONLY);
    for part in parts {
        context.update(part);
    }
    Oid::from_bytes(context.finish().as_ref()).map_err(io::Error::other)
}
