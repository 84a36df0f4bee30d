//! Intrinsics among other code: under register pressure, and through the optimizer.

use graver_driver::Input;
use graver_opt::Level;
use graver_platform::Arch;
use rand::SeedableRng;
use rand::rngs::SmallRng;
use xtask::{command, output};

use crate::runner::Runner;
use crate::{compile, headers};

const FUNCTIONS: &str =
    "unspilled_64 unspilled_32 unspilled_16 short_vectors without_evex gathers masked calls assembly immediates memory";

#[test]
fn all_32_registers_and_the_optimizer() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("programs.c"), include_str!("programs.c")).unwrap();
    let clang = |args: &[&str]| output(command!("clang-22").args(args).current_dir(&folder)).unwrap();
    clang(&["programs.c", "-march=icelake-server", "-O2", "-Xclang", "-disable-llvm-passes", "-S", "-emit-llvm"]);
    clang(&["programs.ll", "-O1", "-c", "-fPIC"]);
    let module = std::fs::read(folder.path().join("programs.ll")).unwrap();
    let mut theirs = Runner::new(Arch::X86_64, &std::fs::read(folder.path().join("programs.o")).unwrap());

    for level in [Level::O0, Level::O2] {
        let compiled = compile(Input::Source(&module), level);
        let code = |name: &str| -> Vec<String> {
            let id = compiled.module.symbols.keys().find(|&id| *compiled.module.symbols[id].name == *name.as_bytes());
            compiled.listing(id.unwrap()).unwrap().into_iter().map(|(_, text, _)| text).collect()
        };
        for name in FUNCTIONS.split(' ').filter(|name| level == Level::O2 && name.starts_with("unspilled")) {
            assert!(!code(name).concat().contains("%rsp"), "{:#?}", code(name));
        }
        if level == Level::O2 {
            let product = code("square").into_iter().find(|line| line.starts_with("vfmaddcph")).unwrap();
            assert_eq!(product.matches(product.rsplit(' ').next().unwrap()).count(), 1, "{product}");
        }

        let mut ours = Runner::new(Arch::X86_64, &compiled.to_object().unwrap());
        for (name, seed) in FUNCTIONS.split(' ').flat_map(|name| (0..4).map(move |seed| (name, seed))) {
            let input = headers::buffer(&mut SmallRng::seed_from_u64(seed));
            match theirs.call(name, &input) {
                Err(status) if status.contains("SIGILL") => crate::say(&format!("this processor can't run `{name}`")),
                expected => assert!(expected.is_ok() && expected == ours.call(name, &input), "{name} at {level:?}"),
            }
        }
    }
}
