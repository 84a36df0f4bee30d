//! Times commands that take turns on one core.
//!
//! A shared machine's speed can drift by a factor of two within a minute, so times from different moments can't be
//! compared. Commands that take turns meet the same drift.

#![expect(unsafe_code)]

use std::fs::File;
use std::io::{self, Read, Seek};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, ensure};

/// Much shorter turns disturb caches and predictors, and shrink every gap.
const TURN: Duration = Duration::from_millis(100);
/// A command that has finished often enough goes on in every so many rounds, to sample the whole period.
const IDLE_ROUNDS: usize = 5;

pub struct ResourceUsage {
    /// User and system time.
    pub seconds: f64,
    pub peak_megabytes: f64,
    pub output: Vec<u8>,
}

/// A process that is stopped between its turns, with all that it starts.
struct Contestant {
    id: libc::pid_t,
    output: File,
    has_ended: bool,
}

impl Contestant {
    fn start(command: &mut Command) -> Result<Contestant> {
        let output = tempfile::tempfile()?;
        let id = command.stdin(Stdio::null()).stdout(output.try_clone()?).process_group(0).spawn()?.id() as libc::pid_t;
        Ok(Contestant { id, output, has_ended: false })
    }

    fn take_turn(&mut self) -> Result<Option<ResourceUsage>> {
        self.signal(libc::SIGCONT);
        std::thread::sleep(TURN);
        self.signal(libc::SIGSTOP);
        let (status, usage) = self.wait(libc::WUNTRACED)?;
        if libc::WIFSTOPPED(status) { Ok(None) } else { self.finish(status, usage).map(Some) }
    }

    fn finish(&mut self, status: i32, usage: libc::rusage) -> Result<ResourceUsage> {
        self.has_ended = true;
        ensure!(status == 0, "it ended with the wait status {status}");
        let mut output = Vec::new();
        self.output.rewind()?;
        self.output.read_to_end(&mut output)?;
        let seconds = [usage.ru_utime, usage.ru_stime].map(|time| time.tv_sec as f64 + 1e-6 * time.tv_usec as f64);
        Ok(ResourceUsage { seconds: seconds.iter().sum(), peak_megabytes: usage.ru_maxrss as f64 / 1024.0, output })
    }

    fn signal(&self, signal: i32) {
        // SAFETY: The group's leader is our child, and has not been waited for.
        unsafe { libc::killpg(self.id, signal) };
    }

    fn wait(&self, flags: i32) -> io::Result<(i32, libc::rusage)> {
        // SAFETY: Zeros are a valid `rusage`, and both pointers are to locals.
        unsafe {
            let mut status = 0;
            let mut usage = std::mem::zeroed();
            if libc::wait4(self.id, &mut status, flags, &mut usage) < 0 {
                Err(io::Error::last_os_error())
            } else {
                Ok((status, usage))
            }
        }
    }
}

impl Drop for Contestant {
    fn drop(&mut self) {
        if !self.has_ended {
            self.signal(libc::SIGKILL);
            _ = self.wait(0);
        }
    }
}

/// Runs a command without interruption, for those that are too short to take turns.
pub fn run_alone(command: &mut Command) -> Result<ResourceUsage> {
    let mut contestant = Contestant::start(command)?;
    let (status, usage) = contestant.wait(0)?;
    contestant.finish(status, usage).with_context(|| format!("{command:?}"))
}

/// Runs each command to its end at least `runs` times. Further runs may be cut short.
pub fn race(commands: &mut [Command], runs: usize) -> Result<Vec<Vec<ResourceUsage>>> {
    let mut lanes: Vec<(Option<Contestant>, Vec<ResourceUsage>)> =
        commands.iter().map(|_| (None, Vec::new())).collect();
    for round in 0.. {
        if lanes.iter().all(|(_, usages)| usages.len() >= runs) {
            break;
        }
        for (command, (job, usages)) in commands.iter_mut().zip(&mut lanes) {
            if usages.len() < runs || round % IDLE_ROUNDS == 0 {
                let mut running = match job.take() {
                    Some(stopped) => stopped,
                    None => Contestant::start(command)?,
                };
                match running.take_turn().with_context(|| format!("{command:?}"))? {
                    Some(usage) => usages.push(usage),
                    None => *job = Some(running),
                }
            }
        }
    }
    Ok(lanes.into_iter().map(|(_, usages)| usages).collect())
}

/// Runs each command exactly once, for those that would find their work done the second time.
pub fn race_once(commands: &mut [Command]) -> Result<Vec<ResourceUsage>> {
    let mut lanes = Vec::new();
    for command in commands.iter_mut() {
        let contestant = Contestant::start(command)?;
        contestant.signal(libc::SIGSTOP);
        lanes.push((contestant, None));
    }
    while lanes.iter().any(|(_, usage)| usage.is_none()) {
        for (command, (contestant, usage)) in commands.iter().zip(&mut lanes) {
            if usage.is_none() {
                *usage = contestant.take_turn().with_context(|| format!("{command:?}"))?;
            }
        }
    }
    Ok(lanes.into_iter().filter_map(|(_, usage)| usage).collect())
}

/// The mean CPU time of each command, over at least `runs` runs. All must print what the last one does.
pub fn run_times(commands: &mut [Command], runs: u16) -> Result<Vec<f64>> {
    let usages = race(commands, runs.into())?;
    let expected = &usages.last().context("there is no command")?[0].output;
    for (command, runs) in commands.iter().zip(&usages) {
        ensure!(runs.iter().all(|run| run.output == *expected), "{command:?} prints something else");
    }
    Ok(usages.iter().map(|runs| mean_seconds(runs)).collect())
}

pub fn mean_seconds(usages: &[ResourceUsage]) -> f64 {
    usages.iter().map(|usage| usage.seconds).sum::<f64>() / usages.len() as f64
}

/// Keeps this process, and those that it starts, on the core that it is on.
pub fn stay_on_one_core() -> Result<()> {
    // SAFETY: Zeros are an empty set, and the size is the set's.
    let outcome = unsafe {
        let mut cores: libc::cpu_set_t = std::mem::zeroed();
        libc::CPU_SET(libc::sched_getcpu().max(0) as usize, &mut cores);
        libc::sched_setaffinity(0, size_of_val(&cores), &cores)
    };
    ensure!(outcome == 0, io::Error::last_os_error());
    Ok(())
}
