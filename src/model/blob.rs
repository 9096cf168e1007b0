//! A file's text as git stores it: hashed and compressed.

use std::cell::RefCell;
use std::io::{self, Read, Write};
use std::sync::Arc;

use aws_lc_rs::digest::{Context, SHA1_FOR_LEGACY_USE_ONLY};
use flate2::Compression;
use flate2::write::ZlibEncoder;
use git2::{ObjectType, Oid};

/// A file's new text, compressed at once: a fleet's worth of them waits for one push.
#[derive(Clone, PartialEq, Eq)]
pub struct Blob {
    pub id: Oid,
    pub size: usize,
    pub deflated: Arc<[u8]>,
}

impl Blob {
    pub fn new(text: &str) -> io::Result<Self> {
        let bytes = text.as_bytes();
        Ok(Self {
            id: object_id(ObjectType::Blob, bytes)?,
            size: bytes.len(),
            deflated: deflate(bytes)?.as_slice().into(),
        })
    }

    pub fn bytes(&self) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::with_capacity(self.size);
        flate2::read::ZlibDecoder::new(&*self.deflated).read_to_end(&mut bytes).map(|_| bytes)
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
