//! The flags that graver takes from the command line before clang's driver sees it, which would plan for LLVM's tools.

use std::ffi::OsString;
use std::path::Path;

use super::flags::TAKE_FREE_TEXT;
use crate::files::InputFile;
use crate::profile::ProfileFiles;

/// These only refine link-time optimization, or the use of profiles, in ways that graver has no choice of.
const REFINEMENTS: [&str; 12] = [
    "-ffat-lto-objects",
    "-fno-fat-lto-objects",
    "-funified-lto",
    "-fno-unified-lto",
    "-fsplit-lto-unit",
    "-fno-split-lto-unit",
    "-fwhole-program-vtables",
    "-fvirtual-function-elimination",
    "-fuse-linker-plugin",
    "-fprofile-correction",
    "-fprofile-partial-training",
    "-fprofile-update",
];

#[derive(Default)]
pub struct OwnFlags {
    pub has_lto: bool,
    pub profile: ProfileFiles,
}

impl OwnFlags {
    pub fn take_from(args: &mut Vec<OsString>) -> OwnFlags {
        let files = args.split_off(args.iter().position(|arg| arg == "--").unwrap_or(args.len()));
        let mut flags = OwnFlags::default();
        let mut is_value = false;
        for arg in std::mem::take(args) {
            let is_taken = !is_value && flags.take(arg.as_encoded_bytes());
            let word = arg.to_string_lossy();
            is_value = !is_value && (word.starts_with("-X") || TAKE_FREE_TEXT.contains(&&*word));
            if !is_taken {
                args.push(arg);
            }
        }
        // Only the driver reads a response file, so its flags are overridden instead.
        if args.iter().any(|arg| arg.as_encoded_bytes().starts_with(b"@")) {
            let overrides = ["-fno-lto", "-fno-whole-program-vtables", "-fno-virtual-function-elimination"];
            let quietly = [&["--start-no-unused-arguments"], &overrides[..], &["--end-no-unused-arguments"]].concat();
            args.extend(quietly.into_iter().map(OsString::from));
        }
        args.extend(files);
        flags
    }

    /// Returns whether the word is one of these flags.
    fn take(&mut self, word: &[u8]) -> bool {
        let mut parts = word.splitn(2, |&byte| byte == b'=');
        let name = String::from_utf8_lossy(parts.next().unwrap_or_default());
        let path = crate::system::path(parts.next().unwrap_or(b"."));
        match &*name {
            "-flto" => self.has_lto = true,
            "-fno-lto" => self.has_lto = false,
            "-fprofile-generate" => self.profile.generate = Some(path),
            "-fno-profile-generate" => self.profile.generate = None,
            "-fprofile-use" if !is_llvm_profile(&path) => self.profile.used = Some(path),
            "-fno-profile-use" => {
                self.profile.used = None;
                // It also cancels one of LLVM's.
                return false;
            }
            name => return name.starts_with("-flto-") || REFINEMENTS.contains(&name),
        }
        true
    }
}

/// clang reads those itself.
fn is_llvm_profile(path: &Path) -> bool {
    const INDEXED_MAGIC: &[u8] = b"\xfflprofi\x81";
    match path.is_dir() {
        true => path.join("default.profdata").is_file() && !crate::profile::file_at(path).is_file(),
        false => path.is_file() && InputFile::open(path).is_ok_and(|file| file.bytes().starts_with(INDEXED_MAGIC)),
    }
}
