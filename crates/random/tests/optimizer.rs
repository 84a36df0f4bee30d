//! A random program still passes its own check after the optimizer, and when printed and read again.

use graver_driver::{Input, Session, Settings};

#[test]
fn optimized_programs_keep_their_checksums() {
    for seed in 0..100 {
        let text = graver_random::program(seed);
        let mut session = Session::new(Settings { verify_each: true, ..Settings::default() });
        let Ok(unit) = session.optimize(Input::Source(text.as_bytes())) else { panic!("program {seed} is refused") };
        let (module, bodies) =
            graver_llvm::read(graver_llvm::print_module(&unit.module, &unit.bodies).as_bytes()).unwrap();
        assert_eq!(graver_random::interpret(&module, &bodies, "main"), Ok(0), "program {seed}");
    }
}

#[test]
fn joined_programs_fail_if_any_one_does() {
    let status = |programs: &[String]| {
        let text = graver_random::joined(programs.iter().map(String::as_str));
        let (module, bodies) = graver_llvm::read(text.as_bytes()).unwrap();
        graver_random::interpret(&module, &bodies, "main")
    };
    let mut programs: Vec<String> = (0..8).map(graver_random::program).collect();
    assert_eq!(status(&programs), Ok(0));
    programs[3] = programs[3].replace("%differs = icmp ne", "%differs = icmp eq");
    assert_eq!(status(&programs), Ok(1));
}
