//! What a command is asked to do about profiles.

use std::path::{Path, PathBuf};

use graver_driver::{ErrorKind, Profiling};
use graver_opt::profile::Profile;

use crate::files::InputFile;
use crate::{Result, error};

/// The file in a folder that is named in a profile's place.
const DEFAULT_NAME: &str = "default.graverprof";

#[derive(Default)]
pub enum ProfileRequest {
    #[default]
    Off,
    Generate(PathBuf),
    Use(Profile),
}

impl ProfileRequest {
    /// Reads the profile that is to be used.
    pub fn new(generate: Option<&Path>, used: Option<&Path>) -> Result<ProfileRequest> {
        match (generate.map(file_at), used.map(file_at)) {
            (None, None) => Ok(ProfileRequest::Off),
            (Some(file), None) => Ok(ProfileRequest::Generate(file)),
            (None, Some(file)) => {
                let invalid = |cause| error(ErrorKind::Invalid, format!("cannot use `{}`: {cause}", file.display()));
                Profile::read(InputFile::open(&file)?.bytes()).map(ProfileRequest::Use).map_err(invalid)
            }
            (Some(_), Some(_)) => Err(error(ErrorKind::Invalid, "a profile can be generated or used, but not both")),
        }
    }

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
