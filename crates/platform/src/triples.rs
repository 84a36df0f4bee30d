//! Target triples. One decides the convention, the reserved registers and the canary's place, so only known ones will do.

use target_lexicon::{Aarch64Architecture, Architecture, BinaryFormat, Environment, OperatingSystem, Triple};

use crate::{Arch, Platform, RuntimeLibrary};

/// The first release for Apple's processors, and what a triple without a version means.
const MACOS_11: [u8; 3] = [11, 0, 0];

impl Platform {
    /// Without a triple, the host's.
    pub fn of(triple: Option<&str>) -> Option<Platform> {
        let text = triple.unwrap_or(std::env::consts::ARCH);
        // Parts may end in versions, as in `linux6.1.0-gnu2.36.0` and `msvc19.33.0`.
        let mut parts: Vec<&str> = text.split('-').collect();
        let mut versioned_system = None;
        for part in parts.iter_mut().skip(1).filter(|part| **part != "w64") {
            let name = part.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
            if matches!(name, "macos" | "macosx" | "darwin") {
                versioned_system = Some(part.split_at(name.len()));
            }
            *part = if name == "macos" { "macosx" } else { name };
        }
        if let [arch, "w64", "mingw"] | [arch, "w64", "windows", "gnu"] = parts[..] {
            parts = vec![arch, "pc", "windows", "gnu"];
        }
        // On Linux the vendor decides nothing, and each toolchain makes up its own.
        if let [_, vendor, "linux", ..] = &mut parts[..] {
            *vendor = "unknown";
        }
        if parts[0] == "amd64" {
            parts[0] = "x86_64";
        }
        let triple: Triple = parts.join("-").parse().ok()?;
        let arch = match triple.architecture {
            Architecture::X86_64 => Arch::X86_64,
            Architecture::Aarch64(Aarch64Architecture::Aarch64) => Arch::Aarch64,
            _ => return None,
        };
        match (triple.operating_system, triple.environment, triple.binary_format) {
            _ if parts.len() == 1 => Platform::of_host_system(arch),
            (
                OperatingSystem::Linux,
                Environment::Gnu | Environment::Musl | Environment::Unknown,
                BinaryFormat::Elf,
            ) => Some(Platform::linux(arch)),
            (OperatingSystem::Windows, Environment::Gnu, BinaryFormat::Coff) if arch == Arch::X86_64 => {
                Some(Platform::windows(RuntimeLibrary::MinGw))
            }
            (OperatingSystem::Windows, Environment::Msvc, BinaryFormat::Coff) if arch == Arch::X86_64 => {
                Some(Platform::windows(RuntimeLibrary::Msvc))
            }
            (OperatingSystem::MacOSX(_) | OperatingSystem::Darwin(_), Environment::Unknown, BinaryFormat::Macho) => {
                let (system, version) = versioned_system?;
                let release = macos_release(system, version)?;
                Some(Platform::macos(arch, if arch == Arch::Aarch64 { release.max(MACOS_11) } else { release }))
            }
            _ => None,
        }
    }

    /// An architecture alone means the system that graver runs on.
    fn of_host_system(arch: Arch) -> Option<Platform> {
        match std::env::consts::OS {
            "linux" => Some(Platform::linux(arch)),
            "macos" => Some(Platform::macos(arch, MACOS_11)),
            "windows" if arch == Arch::X86_64 => Some(Platform::windows(if cfg!(target_env = "msvc") {
                RuntimeLibrary::Msvc
            } else {
                RuntimeLibrary::MinGw
            })),
            _ => None,
        }
    }
}

/// `darwin` is followed by the version of the kernel.
fn macos_release(system: &str, version: &str) -> Option<[u8; 3]> {
    if version.is_empty() {
        return Some(MACOS_11);
    }
    let mut numbers = [0u8; 3];
    for (index, digits) in version.split('.').enumerate() {
        *numbers.get_mut(index)? = digits.parse().ok()?;
    }
    match (system, numbers[0]) {
        ("darwin", kernel @ ..20) => Some([10, kernel.checked_sub(4)?, 0]),
        ("darwin", kernel @ ..25) => Some([kernel - 9, 0, 0]),
        ("darwin", kernel) => Some([kernel.checked_add(1)?, 0, 0]),
        _ => Some(numbers),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn platform(triple: &str) -> Option<Platform> {
        Platform::of(Some(triple))
    }

    #[test]
    fn linux_has_many_spellings() {
        for vendor in ["", "unknown-", "pc-", "redhat-", "suse-", "alpine-", "conda-", "none-", "Acme-", "-"] {
            for system in ["linux", "linux-gnu", "linux-musl", "linux6.1.0-gnu2.36.0"] {
                for arch in [Arch::X86_64, Arch::Aarch64] {
                    let triple = format!("{}-{vendor}{system}", arch.name());
                    assert_eq!(platform(&triple), Some(Platform::linux(arch)), "{triple}");
                }
            }
        }
        assert_eq!(platform("amd64-pc-linux-gnu"), Some(Platform::linux(Arch::X86_64)));
        assert_eq!(platform("arm64"), Some(Platform::linux(Arch::Aarch64)));
    }

    #[test]
    fn windows_has_two_runtimes() {
        for triple in ["x86_64-pc-windows-gnu", "x86_64-w64-windows-gnu", "x86_64-w64-mingw32"] {
            assert_eq!(platform(triple), Some(Platform::windows(RuntimeLibrary::MinGw)), "{triple}");
        }
        assert_eq!(platform("x86_64-pc-windows-msvc19.33.0"), Some(Platform::windows(RuntimeLibrary::Msvc)));
    }

    #[test]
    fn macos_has_a_minimum_release() {
        for (triple, release) in [
            ("arm64-apple-macosx14.2.0", [14, 2, 0]),
            ("arm64-apple-macos10.15", [11, 0, 0]),
            ("aarch64-apple-darwin", [11, 0, 0]),
            ("x86_64-apple-macosx10.12.0", [10, 12, 0]),
            ("x86_64-apple-darwin19.6.0", [10, 15, 0]),
            ("x86_64-apple-darwin23", [14, 0, 0]),
        ] {
            assert_eq!(platform(triple).and_then(|it| it.minimum_release), Some(release), "{triple}");
        }
    }

    #[test]
    fn only_known_systems_are_supported() {
        let foreign = "aarch64-linux-android30 aarch64-unknown-linux-android aarch64-unknown-linux-ohos
            aarch64_be-linux-gnu aarch64-linux-gnu_ilp32 aarch64-linux-pauthtest aarch64-unknown-fuchsia
            arm64-apple-ios arm64e-apple-macosx arm64-apple-ios14-macabi x86_64-unknown-none-elf x86_64-unknown-freebsd
            x86_64-unknown-uefi x86_64-linux-gnux32 aarch64-pc-windows-msvc x86_64-pc-windows-gnu-elf x86_64-pc-cygwin
            x86_64-pc-linux-gnu-coff i686-linux-gnu nonsense";
        for triple in foreign.split_whitespace() {
            assert_eq!(platform(triple), None, "{triple}");
        }
    }
}
