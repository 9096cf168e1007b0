//! A chart's `.tgz`, read as Helm reads it, and held in memory with each file compressed.

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Read};
use std::sync::Arc;

use flate2::bufread::{GzDecoder, ZlibDecoder};
use sha2::{Digest as _, Sha256};

use super::{Code, Entry, FileKey, Problem, RepoPath, Snapshot, deflate, parsed_file};
use crate::yaml::{self, Document};

/// Of all files together, as in Helm.
const MAX_UNPACKED_BYTES: u64 = 100 << 20;
const MAX_FILE_BYTES: u64 = 16 << 20;
const MAX_ENTRIES: usize = 20_000;
const MAX_DEPTH: usize = 32;
const MAX_PATH_BYTES: usize = 1024;
/// What may stand before an entry's content, such as a long name, or after the last entry.
const MAX_HEADER_BYTES: u64 = 1 << 20;

/// The chart is at the root: the archive's top folder is dropped.
pub struct ChartArchive {
    sha256: Arc<str>,
    files: BTreeMap<RepoPath, PackedFile>,
}

struct PackedFile {
    size: usize,
    deflated: Box<[u8]>,
}

impl ChartArchive {
    /// Of the compressed archive.
    pub const MAX_BYTES: usize = 20 << 20;

    /// The error completes "the archive …".
    pub fn read(bytes: &[u8]) -> Result<Self, String> {
        if bytes.len() > Self::MAX_BYTES {
            return Err(format!("is larger than {} MiB", Self::MAX_BYTES >> 20));
        }
        if !bytes.starts_with(&[0x1f, 0x8b]) {
            return Err("is not compressed with gzip".into());
        }
        let archive = Self { sha256: hex::encode(Sha256::digest(bytes)).into(), files: read_files(bytes)? };
        if let Some(path) = archive.files.keys().find(|path| archive.below(path).next().is_some()) {
            return Err(format!("has both a file and a folder named {path}"));
        }
        if !archive.files.keys().any(|path| path.as_str() == "Chart.yaml") {
            return Err("has no Chart.yaml in its top folder".into());
        }
        Ok(archive)
    }

    /// About how many bytes of memory it takes.
    pub fn weight(&self) -> usize {
        const PER_FILE: usize = 96;
        self.files.iter().map(|(path, file)| path.as_str().len() + file.deflated.len() + PER_FILE).sum()
    }

    /// The paths of all files in and below a folder, from that folder on.
    fn below(&self, folder: &RepoPath) -> impl Iterator<Item = &str> {
        let prefix = if folder.is_root() { String::new() } else { format!("{folder}/") };
        // Names such as `a.yaml` are sorted between `a` and `a/b`.
        let from_folder = self.files.range(folder.clone()..).map(|(path, _)| path.as_str());
        let first = prefix.clone();
        from_folder.skip_while(move |path| **path < *first).map_while(move |path| path.strip_prefix(&prefix))
    }
}

/// Fails once more is read than `left` allows, since `tar` holds a long name in memory whatever its length.
struct Limited<'a, R> {
    inner: R,
    left: &'a Cell<u64>,
}

impl<R: Read> Read for Limited<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.inner.read(buffer)?;
        self.left.set(self.left.get().checked_sub(count as u64).ok_or(io::ErrorKind::FileTooLarge)?);
        Ok(count)
    }
}

fn read_files(bytes: &[u8]) -> Result<BTreeMap<RepoPath, PackedFile>, String> {
    // The library's words are left out: they quote the archive's bytes.
    let corrupt = |error: io::Error| match error.kind() {
        io::ErrorKind::FileTooLarge => format!("has a header or padding of more than {} MiB", MAX_HEADER_BYTES >> 20),
        _ => "is corrupt or cut short".to_owned(),
    };
    let left = Cell::new(MAX_HEADER_BYTES);
    let mut tar = tar::Archive::new(Limited { inner: GzDecoder::new(bytes), left: &left });
    let (mut files, mut unpacked, mut content) = (BTreeMap::new(), 0, Vec::new());
    for (count, entry) in tar.entries().map_err(corrupt)?.enumerate() {
        let mut entry = entry.map_err(corrupt)?;
        if count >= MAX_ENTRIES {
            return Err(format!("has more than {MAX_ENTRIES} entries"));
        }
        let name = String::from_utf8_lossy(&entry.path_bytes()).replace('\\', "/");
        let path = path_in_chart(&name)?;
        let size = entry.size();
        if size > MAX_FILE_BYTES {
            return Err(format!("has a file of more than {} MiB: {}", MAX_FILE_BYTES >> 20, name.escape_debug()));
        }
        unpacked += size + (MAX_HEADER_BYTES - left.get());
        if unpacked > MAX_UNPACKED_BYTES {
            return Err(format!("unpacks to more than {} MiB", MAX_UNPACKED_BYTES >> 20));
        }
        left.set(size);
        content.clear();
        if entry.read_to_end(&mut content).map_err(corrupt)? as u64 != size {
            return Err(corrupt(io::ErrorKind::UnexpectedEof.into()));
        }
        left.set(MAX_HEADER_BYTES);
        let is_file = entry.header().entry_type().is_file() && !name.ends_with('/');
        if is_file && let Some(path) = path {
            let deflated = deflate(&content).map_err(corrupt)?.as_slice().into();
            files.insert(path, PackedFile { size: content.len(), deflated });
        }
    }
    // The checksum comes last.
    io::copy(&mut tar.into_inner(), &mut io::sink()).map_err(corrupt)?;
    Ok(files)
}

/// `None` for what is no part of the chart: something beside the top folder, in `.git`, or with a control character.
fn path_in_chart(name: &str) -> Result<Option<RepoPath>, String> {
    if name.len() > MAX_PATH_BYTES || name.split('/').count() > MAX_DEPTH {
        return Err(format!("has a path of more than {MAX_DEPTH} levels or {MAX_PATH_BYTES} bytes"));
    }
    let rest = name.split_once('/').map_or("", |(_, rest)| rest);
    if name.starts_with('/') || rest.starts_with('/') || name.split('/').any(|segment| segment == "..") {
        return Err(format!("has a path that leaves its folder: {}", name.escape_debug()));
    }
    Ok(RepoPath::root().join(rest).filter(|path| !path.is_root()))
}

impl Snapshot for ChartArchive {
    /// The archive's SHA-256, in hex.
    fn commit(&self) -> &str {
        &self.sha256
    }

    fn branch(&self) -> Option<&str> {
        None
    }

    fn is_default_branch(&self) -> bool {
        false
    }

    fn entry(&self, path: &RepoPath) -> Result<Option<Entry>, Problem> {
        if self.files.contains_key(path) {
            return Ok(Some(Entry::File));
        }
        Ok(self.below(path).next().map(|_| Entry::Folder))
    }

    fn list(&self, folder: &RepoPath) -> Result<Vec<String>, Problem> {
        let names: BTreeSet<_> = self.below(folder).filter_map(|path| path.split('/').next()).collect();
        Ok(names.into_iter().map(str::to_owned).collect())
    }

    fn bytes(&self, file: &RepoPath, limit: usize) -> Result<Option<Vec<u8>>, Problem> {
        let Some(packed) = self.files.get(file).filter(|packed| packed.size <= limit) else { return Ok(None) };
        let mut bytes = Vec::with_capacity(packed.size);
        ZlibDecoder::new(&*packed.deflated)
            .read_to_end(&mut bytes)
            .map_err(|error| Code::Chart.unavailable(format!("{file} of a chart cannot be unpacked: {error}")))?;
        Ok(Some(bytes))
    }

    fn document(&self, file: &RepoPath) -> Result<Result<Arc<Document>, yaml::Error>, Problem> {
        if !self.files.contains_key(file) {
            return Ok(Ok(Arc::default()));
        }
        parsed_file(&FileKey::InArchive(self.sha256.clone(), file.clone()), || self.bytes(file, yaml::MAX_BYTES))
    }
}

#[cfg(test)]
impl ChartArchive {
    /// A `.tgz` of these files, whose names are written as they are. A text that starts with `-> ` makes a link.
    pub fn pack(files: &[(&str, &str)]) -> Vec<u8> {
        let mut tar = tar::Builder::new(flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast()));
        for (name, text) in files {
            let mut header = tar::Header::new_gnu();
            header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
            let link = text.strip_prefix("-> ");
            if let Some(target) = link {
                header.set_entry_type(tar::EntryType::Symlink);
                header.set_link_name(target).unwrap();
            }
            let content = if link.is_some() { "" } else { text };
            header.set_size(content.len() as u64);
            header.set_cksum();
            tar.append(&header, content.as_bytes()).unwrap();
        }
        tar.into_inner().unwrap().finish().unwrap()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const CHART: (&str, &str) = ("shop/Chart.yaml", "name: shop\n");

    fn path(text: &str) -> RepoPath {
        RepoPath::root().join(text).unwrap()
    }

    fn refusal(bytes: &[u8]) -> String {
        ChartArchive::read(bytes).err().unwrap()
    }

    #[test]
    fn the_chart_is_at_the_root_without_links() {
        let long = "a: b\n".repeat(1000);
        let bytes = ChartArchive::pack(&[
            CHART,
            ("shop/charts.txt", &long),
            ("shop/charts/db/values.yaml", "a: 1\n"),
            ("shop\\charts\\db\\Chart.yaml", "name: db\n"),
            ("shop/link", "-> Chart.yaml"),
            ("shop/.git/config", ""),
            ("beside", ""),
        ]);
        let archive = ChartArchive::read(&bytes).unwrap();
        assert_eq!(archive.commit(), hex::encode(Sha256::digest(&bytes)));
        assert_eq!(archive.list(&path("")).unwrap(), ["Chart.yaml", "charts", "charts.txt"]);
        assert_eq!(archive.list(&path("charts/db")).unwrap(), ["Chart.yaml", "values.yaml"]);
        let entries = ["", "charts", "chart", "link", "charts.txt"].map(|name| archive.entry(&path(name)).unwrap());
        assert_eq!(entries, [Some(Entry::Folder), Some(Entry::Folder), None, None, Some(Entry::File)]);
        assert_eq!(archive.bytes(&path("charts.txt"), 5000).unwrap(), Some(long.into_bytes()));
        assert_eq!(archive.bytes(&path("charts.txt"), 4999).unwrap(), None);
        assert_eq!(archive.document(&path("charts/db/values.yaml")).unwrap().unwrap().text(), "a: 1\n");
        assert!(archive.weight() < 1000);
    }

    #[test]
    fn a_path_must_stay_in_its_folder() {
        for name in ["shop/../x", "../x", "/x", "shop//x", "shop\\..\\x"] {
            assert!(refusal(&ChartArchive::pack(&[CHART, (name, "")])).contains("leaves its folder"), "{name}");
        }
        assert!(refusal(&ChartArchive::pack(&[CHART, (&"a/".repeat(40), "")])).contains("levels"));
        assert!(refusal(&ChartArchive::pack(&[CHART, ("shop/Chart.yaml/x", "")])).contains("a file and a folder"));
    }

    #[test]
    fn what_is_broken_or_too_large_is_refused() {
        let whole = ChartArchive::pack(&[CHART, ("shop/values.yaml", "a: 1\n")]);
        assert!((2..whole.len()).all(|length| refusal(&whole[..length]) == "is corrupt or cut short"));
        assert!(refusal(b"<html>").contains("gzip"));
        assert!(refusal(&ChartArchive::pack(&[("Chart.yaml", "")])).contains("no Chart.yaml"));
        assert!(refusal(&ChartArchive::pack(&[("shop/big", &"x".repeat(17 << 20))])).contains("16 MiB: shop/big"));
        assert!(refusal(&ChartArchive::pack(&vec![CHART; MAX_ENTRIES + 1])).contains("entries"));
    }
}
