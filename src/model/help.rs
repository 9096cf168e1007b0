//! Where the manual explains a code.

use super::Code;

/// A release names the web address of its own manual. Otherwise it is the folder of the checkout, and of the image.
const MANUAL: &str = match option_env!("TAGWRIGHT_DOCS_URL") {
    Some(address) if !address.is_empty() => address,
    _ => "docs",
};

impl Code {
    /// `None` for the usual ends, which need no help.
    pub fn help(self) -> Option<String> {
        let is_usual = matches!(self, Self::UpToDate | Self::NewerTag | Self::NewDigest | Self::NewName);
        (!is_usual).then(|| format!("{MANUAL}/troubleshooting.md#{self}"))
    }
}
