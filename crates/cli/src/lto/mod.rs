//! Link-time optimization, with any linker and no plugin.
//!
//! The program is first linked as it is. That shows which [fat objects](fat_object) it takes, from which files, and
//! which symbols it exports. Their modules are then compiled as one, in which all that other code doesn't name is
//! internal, and the program is linked again with that object in their place.

mod command;
mod fat_object;
mod inputs;

use std::collections::{HashMap, HashSet};
use std::ffi::{OsStr, OsString};
use std::io::Write;
use std::path::Path;
use std::process::{ExitStatus, Output, Stdio};

use graver_driver::{Error, ErrorKind, Input, Session, Settings, Source};
use object::{Object, ObjectSymbol};

use self::command::Replacement;
use self::fat_object::{Digest, FatModule};
pub use self::fat_object::{Recipe, embed};
use self::inputs::{Container, LinkedFile, NativeNames, Parts, Sorted};
use crate::archive::{self, Member};
use crate::files::{self, InputFile};
use crate::{Result, cannot_run, error, response_files, say};

/// The linker refers to these by itself.
const ENTRY_POINTS: [&str; 3] = ["_start", "_init", "_fini"];

pub struct WholeProgramLink<'a> {
    /// A linker, or a C compiler that runs one.
    pub program: &'a OsStr,
    pub args: &'a [OsString],
    pub is_compiler: bool,
    pub threads: usize,
}

struct NamedModule<'a> {
    name: &'a str,
    module: FatModule<'a>,
}

impl WholeProgramLink<'_> {
    /// Where the program can't be optimized as a whole, it says why, and links the objects' own code.
    pub fn run(&self) -> Result<ExitStatus> {
        match self.link_optimized() {
            Ok(Some(output)) => {
                _ = std::io::stdout().write_all(&output.stdout);
                _ = std::io::stderr().write_all(&output.stderr);
                return Ok(output.status);
            }
            Ok(None) => {}
            Err(obstacle) if matches!(obstacle.kind(), ErrorKind::Unsupported | ErrorKind::Link) => {
                let output = command::output(self.args).display();
                say(format_args!("note: `{output}` is not optimized as a whole: {}", obstacle.message()));
            }
            Err(error) => return Err(error),
        }
        Ok(self.link(self.args, Stdio::inherit)?.status)
    }

    fn link(&self, args: &[OsString], output: fn() -> Stdio) -> Result<Output> {
        response_files::run_tool(self.program, args, output, output).map_err(cannot_run(self.program))
    }

    /// The argument that gives the linker an option.
    fn option(&self, name: &str, value: &[u8]) -> OsString {
        let prefix = if self.is_compiler { "-Wl," } else { "" };
        crate::system::os_string([prefix.as_bytes(), name.as_bytes(), value].concat())
    }

    /// `None` if there is nothing to optimize, or if the ordinary link fails.
    fn link_optimized(&self) -> Result<Option<Output>> {
        if command::hides_output(self.args) {
            return Err(error(ErrorKind::Unsupported, "the command line doesn't plainly name the output"));
        }
        let trial = self.link(&[self.args, &[self.option("--trace", b"")]].concat(), Stdio::piped)?;
        let output = command::output(self.args);
        if !trial.status.success() || !output.is_file() {
            return Ok(None);
        }
        let (listed, exported) = read_program(output)?;
        if listed.is_empty() {
            return Ok(None);
        }
        command::check(self.args)?;

        let files = inputs::open_traced(&trial.stdout, self.args)?;
        let containers = files.iter().map(|file| file.contents()).collect::<Result<Vec<Container>>>()?;
        let members = || containers.iter().flat_map(|container| &container.members);
        let fat: Vec<Option<FatModule>> = members().map(inputs::fat_module).collect();
        let ids: Vec<Option<Digest>> = fat.iter().map(|module| Some(module.as_ref()?.id)).collect();
        let named =
            members().zip(fat).filter_map(|(member, fat)| Some(NamedModule { name: &member.name, module: fat? }));
        let available: HashMap<Digest, NamedModule> = named.map(|it| (it.module.id, it)).collect();
        let chosen = choose_modules(&listed, &available);
        if chosen.is_empty() {
            return Err(error(ErrorKind::Unsupported, "its objects have been changed since they were compiled"));
        }

        let folder = tempfile::tempdir().map_err(files::no_room)?;
        let is_chosen: HashSet<Digest> = chosen.iter().map(|it| it.module.id).collect();
        let is_listed: HashSet<&Digest> = listed.iter().collect();
        let mut native = NativeNames::default();
        let mut sorted = Sorted::default();
        let mut parts = Vec::new();
        let mut replacements = Vec::new();
        let mut ids = ids.into_iter();
        for (number, container) in containers.iter().enumerate() {
            let mut replaced = Vec::new();
            let mut remainder: Vec<&Member> = Vec::new();
            for (member, id) in container.members.iter().zip(&mut ids) {
                match id {
                    Some(id) if is_chosen.contains(&id) => {
                        replaced.push(&*member.bytes);
                        continue;
                    }
                    Some(id) if container.is_archive && !is_listed.contains(&id) => {}
                    _ => {
                        native.add(member, container.is_archive)?;
                        let kind = if container.is_archive { &mut sorted.archived } else { &mut sorted.plain };
                        kind.push(&*member.bytes);
                    }
                }
                remainder.push(member);
            }
            sorted.replaced.extend_from_slice(&replaced);
            let kept = remainder.iter().map(|&member| &*member.bytes).collect();
            parts.push(Parts { is_archive: container.is_archive, replaced, kept });
            if remainder.len() < container.members.len() {
                let path = container.is_archive.then(|| folder.path().join(format!("{number}.a")));
                if let Some(path) = &path {
                    files::write(path, &archive::write(path, remainder)?)?;
                }
                replacements.push(Replacement { file: container.file, remainder: path });
            }
        }
        let order = command::order(self.args, &files.iter().collect::<Vec<&LinkedFile>>());
        if let Some(name) = inputs::contested_reference(&parts, &order) {
            return Err(depends_on_order(name));
        }
        let object = folder.path().join("whole-program.o");
        let mut args = command::rewrite(self.args, &replacements, &object)?;

        native.mentioned.extend(exported.iter().map(Vec::as_slice));
        native.mentioned.extend(ENTRY_POINTS.map(str::as_bytes));
        for word in command::linker_words(self.args).filter(|word| !is_path(word)) {
            // A short option may be joined to its symbol, as in `-umain`.
            native.mentioned.extend(graver_ir::words(word).chain(word.strip_prefix(b"-").and_then(|it| it.get(1..))));
        }
        let whole = self.compile(&chosen, &native)?;
        files::write(&object, &whole)?;
        for name in sorted.lost_references(&whole) {
            args.push(self.option("--undefined=", name));
        }
        // The first link has listed the user's own inputs. This one would list our temporary files.
        if command::lists_dependencies(self.args) {
            let discarded = folder.path().join("dependencies");
            args.push(self.option("--dependency-file=", discarded.as_os_str().as_encoded_bytes()));
        }
        let linked = self.link(&args, Stdio::piped)?;
        if !linked.status.success() {
            let complaint = String::from_utf8_lossy(&linked.stderr);
            return Err(error(ErrorKind::Link, format!("the linker says: {}", complaint.trim())));
        }
        Ok(Some(linked))
    }

    fn compile(&self, chosen: &[&NamedModule], native: &NativeNames) -> Result<Vec<u8>> {
        let sources: Vec<Source> = chosen.iter().map(|it| Source { name: it.name, bytes: it.module.bitcode }).collect();
        let mut unit = graver_driver::link_sources(&sources)?;
        let mut definitions = unit.module.symbols.values().filter(|it| it.is_defined() && it.linkage.is_interposable());
        if let Some(rival) = definitions.find(|symbol| native.rivals.contains(&*symbol.name)) {
            return Err(depends_on_order(&rival.name));
        }
        graver_ir::internalize(&mut unit.module, &unit.bodies, |name| native.mentioned.contains(name));

        let profile = chosen[0].module.recipe.profile.open()?;
        let mut settings = Settings { threads: self.threads, profiling: profile.profiling(), ..Settings::default() };
        settings.level = graver_opt::Level::O1;
        for Recipe { level, layout, uses_tls_descriptors, .. } in chosen.iter().map(|it| &it.module.recipe) {
            settings.level = settings.level.max(*level);
            settings.layout.function_sections |= layout.function_sections;
            settings.layout.data_sections |= layout.data_sections;
            settings.layout.zeros_in_data |= layout.zeros_in_data;
            settings.uses_tls_descriptors |= uses_tls_descriptors;
        }
        let compiled = Session::new(settings).compile(Input::Unit(unit));
        compiled.and_then(|compiled| compiled.to_object()).map_err(|failure| failure.locate_among(&sources))
    }
}

fn depends_on_order(name: &[u8]) -> Error {
    error(ErrorKind::Unsupported, format!("the order of its inputs decides which `{}` it gets", name.escape_ascii()))
}

/// A symbol may have the name of a file, but then has no dot or slash.
fn is_path(word: &[u8]) -> bool {
    word.iter().any(|byte| b"./".contains(byte)) && crate::system::path(word).exists()
}

/// The fat objects that went into a program, and the symbols that it exports.
fn read_program(path: &Path) -> Result<(Vec<Digest>, Vec<Vec<u8>>)> {
    let file = InputFile::open(path)?;
    let unreadable = |cause| error(ErrorKind::Unsupported, format!("it can't be read: {cause}"));
    let program = object::File::parse(file.bytes()).map_err(unreadable)?;
    let exported = program.dynamic_symbols().map(|symbol| symbol.name_bytes().map(Vec::from));
    Ok((fat_object::listed_modules(&program).into(), exported.collect::<Result<_, _>>().map_err(unreadable)?))
}

/// One module has one profile, so those with the most common are taken. The others keep their own code.
fn choose_modules<'m, 'a>(
    listed: &[Digest],
    available: &'m HashMap<Digest, NamedModule<'a>>,
) -> Vec<&'m NamedModule<'a>> {
    let mut modules: Vec<&NamedModule> = listed.iter().filter_map(|id| available.get(id)).collect();
    let mut sizes = std::collections::BTreeMap::new();
    for NamedModule { module, .. } in &modules {
        *sizes.entry(&module.recipe.profile).or_insert(0) += module.bitcode.len();
    }
    let most_common = sizes.into_iter().max_by_key(|&(_, size)| size).map(|(profile, _)| profile);
    modules.retain(|it| Some(&it.module.recipe.profile) == most_common);
    modules
}
