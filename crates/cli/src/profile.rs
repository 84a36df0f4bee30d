//! What a command is asked to do about profiles.

use std::path::{Path, PathBuf};

use clap::Args;
use graver_driver::{ErrorKind, Profiling};
use graver_opt::profile::Profile;

use crate::files::InputFile;
use crate::{Result, error};

/// The file in a folder that is named in a profile's place.
const DEFAULT_NAME: &str = "default.graverprof";

#[derive(Args, Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct ProfileFiles {
    /// Count how the program runs, and have it add the counts to this file when it exits
    #[arg(long = "profile-generate", value_name = "FILE", conflicts_with = "used")]
    pub generate: Option<PathBuf>,
    /// Optimize by the counts in this file
    #[arg(long = "profile-use", value_name = "FILE")]
    pub used: Option<PathBuf>,
}

pub enum ProfileRequest {
    Off,
    Generate(PathBuf),
    Use(Profile),
}

impl ProfileFiles {
    /// Reads the profile that is to be used.
    pub fn open(&self) -> Result<ProfileRequest> {
        match (self.generate.as_deref().map(file_at), self.used.as_deref().map(file_at)) {
            (None, None) => Ok(ProfileRequest::Off),
            (Some(file), None) => Ok(ProfileRequest::Generate(file)),
            (None, Some(file)) => {
                let invalid = |cause| error(ErrorKind::Invalid, format!("cannot use `{}`: {cause}", file.display()));
                Profile::read(InputFile::open(&file)?.bytes()).map(ProfileRequest::Use).map_err(invalid)
            }
            (Some(_), Some(_)) => Err(error(ErrorKind::Invalid, "a profile can be generated or used, but not both")),
        }
    }
}

impl ProfileRequest {
    pub fn profiling(&self) -> Profiling<'_> {
        match self {
            ProfileRequest::Off => Profiling::Off,
            ProfileRequest::Generate(file) => Profiling::CountInFile(file),
            ProfileRequest::Use(profile) => Profiling::Use(profile),
        }
    }
}

/// The flags of clang, GCC and rustc may name a folder.
pub fn file_at(path: &Path) -> PathBuf {
    if path.is_dir() { path.join(DEFAULT_NAME) } else { path.into() }
}
