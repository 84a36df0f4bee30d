//! Runs one job for each function, on as many threads as there are workers.
//!
//! A worker holds one thread's buffers. Of several failures, that of the earliest symbol is reported, so that errors
//! depend no more on the number of threads than output does.

use std::collections::BinaryHeap;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::thread;

use graver_ir::SymbolId;

use crate::Failure;

pub(crate) struct FunctionJob<T> {
    pub symbol: SymbolId,
    /// Heavy jobs start first, so that no thread is left alone with one at the end.
    pub weight: usize,
    pub input: T,
}

impl<T> Ord for FunctionJob<T> {
    fn cmp(&self, other: &Self) -> std::cmp::Ordering {
        self.weight.cmp(&other.weight).then(other.symbol.cmp(&self.symbol))
    }
}

impl<T> PartialOrd for FunctionJob<T> {
    fn partial_cmp(&self, other: &Self) -> Option<std::cmp::Ordering> {
        Some(self.cmp(other))
    }
}

impl<T> PartialEq for FunctionJob<T> {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl<T> Eq for FunctionJob<T> {}

struct Queue<T, R> {
    waiting: BinaryHeap<FunctionJob<T>>,
    running: usize,
    sleeping: usize,
    results: Vec<(SymbolId, R)>,
    failure: Option<(SymbolId, Failure)>,
}

/// `work` must not panic. It may push jobs that have become ready. The results come in no particular order.
pub(crate) fn run<W: Send, T: Send, R: Send>(
    workers: &mut [W],
    jobs: impl IntoIterator<Item = FunctionJob<T>>,
    work: impl Fn(&mut W, SymbolId, T, &mut Vec<FunctionJob<T>>) -> Result<R, Failure> + Sync,
) -> Result<Vec<(SymbolId, R)>, Failure> {
    let waiting = BinaryHeap::from_iter(jobs);
    let results = Vec::with_capacity(waiting.len());
    let queue = Mutex::new(Queue { waiting, running: 0, sleeping: 0, results, failure: None });
    let wake = Condvar::new();
    let serve = |worker: &mut W| {
        let mut released = Vec::new();
        let mut shared = lock(&queue);
        loop {
            let Some(FunctionJob { symbol, input, .. }) = shared.waiting.pop() else {
                if shared.running == 0 {
                    return;
                }
                shared.sleeping += 1;
                shared = wake.wait(shared).unwrap_or_else(PoisonError::into_inner);
                shared.sleeping -= 1;
                continue;
            };
            if shared.has_failed_before(symbol) {
                continue;
            }
            shared.running += 1;
            drop(shared);
            let outcome = work(worker, symbol, input, &mut released);
            shared = lock(&queue);
            shared.running -= 1;
            shared.waiting.extend(released.drain(..));
            shared.record(symbol, outcome);
            if shared.sleeping > 0 {
                wake.notify_all();
            }
        }
    };
    let (own, others) = workers.split_first_mut().expect("there is a worker");
    if others.is_empty() {
        serve(own);
    } else {
        thread::scope(|scope| {
            let mut threads = Vec::with_capacity(others.len());
            for worker in others {
                // If the system has no thread to spare, those that did start do all the work.
                let builder = thread::Builder::new().name("graver".into());
                if let Ok(thread) = builder.spawn_scoped(scope, || serve(worker)) {
                    threads.push(thread);
                }
            }
            serve(own);
            // The scope alone doesn't wait for a thread to exit, and a program that then runs in memory would see it.
            for thread in threads {
                thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
            }
        });
    }
    let Queue { results, failure, .. } = queue.into_inner().unwrap_or_else(PoisonError::into_inner);
    match failure {
        Some((_, failure)) => Err(failure),
        None => Ok(results),
    }
}

impl<T, R> Queue<T, R> {
    fn has_failed_before(&self, symbol: SymbolId) -> bool {
        self.failure.as_ref().is_some_and(|&(failed, _)| failed < symbol)
    }

    fn record(&mut self, symbol: SymbolId, outcome: Result<R, Failure>) {
        match outcome {
            Ok(result) => self.results.push((symbol, result)),
            Err(_) if self.has_failed_before(symbol) => {}
            Err(failure) => self.failure = Some((symbol, failure)),
        }
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ErrorKind;

    fn job(number: u32) -> FunctionJob<()> {
        FunctionJob { symbol: SymbolId::from_u32(number), weight: number as usize, input: () }
    }

    #[test]
    fn released_jobs_run_once_each() {
        let results = run(&mut [(); 4], [job(1)], |(), symbol, (), released| {
            let number = symbol.as_u32();
            released.extend([2 * number, 2 * number + 1].into_iter().filter(|&child| child < 1000).map(job));
            Ok(number)
        });
        let mut numbers: Vec<u32> = results.unwrap().into_iter().map(|(_, number)| number).collect();
        numbers.sort_unstable();
        assert_eq!(numbers, Vec::from_iter(1..1000));
    }

    #[test]
    fn the_earliest_failure_wins() {
        for threads in 1..5 {
            let outcome = run(&mut vec![(); threads], (1..200).map(job), |(), symbol, (), _| match symbol.as_u32() {
                number if number % 7 == 0 => Err(Failure::new(ErrorKind::Invalid, number.to_string())),
                _ => Ok(()),
            });
            assert_eq!(outcome.unwrap_err().diagnostic.message(), "7");
        }
    }
}
