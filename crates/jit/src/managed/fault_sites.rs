//! Finds where an implicit null check goes on, from within a signal handler.
//!
//! A radix tree leads from each page of code to its image's sorted sites. Its nodes are never freed, and the sites live
//! as long as the code, which the asking thread is running. So a look-up takes no lock.

use std::ptr::null_mut;
use std::sync::atomic::{AtomicPtr, Ordering};
use std::sync::{Arc, OnceLock};

use crate::LinkError;

/// No guard size is larger, so a fault above this is no null pointer's.
const MAX_GUARD_BYTES: usize = 1 << 24;
/// No page is smaller, and no two images share one.
const PAGE_BITS: usize = 12;
const LEVEL_BITS: usize = 12;
const FAN_OUT: usize = 1 << LEVEL_BITS;

/// The address of each access that may fault, and where to go on. Sorted.
type Sites = Vec<(usize, usize)>;
type SiteTableLeaf = [AtomicPtr<Sites>];
type Branch = [OnceLock<Box<SiteTableLeaf>>];

static ROOT: [OnceLock<Box<Branch>>; FAN_OUT] = [const { OnceLock::new() }; FAN_OUT];

/// The index at each level. The first is beyond the root for an address of more than 48 bits.
fn path(address: usize) -> [usize; 3] {
    let page = address >> PAGE_BITS;
    [page >> (2 * LEVEL_BITS), (page >> LEVEL_BITS) % FAN_OUT, page % FAN_OUT]
}

fn find_page(address: usize) -> Option<&'static AtomicPtr<Sites>> {
    let [high, middle, low] = path(address);
    Some(&ROOT.get(high)?.get()?[middle].get()?[low])
}

fn add_page(address: usize) -> Option<&'static AtomicPtr<Sites>> {
    fn node<T: Default>() -> Box<[T]> {
        (0..FAN_OUT).map(|_| T::default()).collect()
    }
    let [high, middle, low] = path(address);
    Some(&ROOT.get(high)?.get_or_init(node)[middle].get_or_init(node)[low])
}

/// The sites of one image, which are known for as long as this lives.
pub(super) struct FaultSites(Arc<Sites>);

impl FaultSites {
    pub fn register(mut sites: Sites) -> Result<FaultSites, LinkError> {
        sites.sort_unstable();
        let registered = FaultSites(Arc::new(sites));
        for &(address, _) in &*registered.0 {
            let page = add_page(address).ok_or_else(|| LinkError::Unsupported("code at so high an address".into()))?;
            page.store(Arc::as_ptr(&registered.0).cast_mut(), Ordering::Release);
        }
        Ok(registered)
    }
}

impl Drop for FaultSites {
    fn drop(&mut self) {
        for page in self.0.iter().filter_map(|&(address, _)| find_page(address)) {
            page.store(null_mut(), Ordering::Release);
        }
    }
}

/// Where to go on after a fault at `pc`, if that is a null check.
///
/// # Safety
///
/// The thread was interrupted at `pc`, so no image that holds it is being dropped.
pub(crate) unsafe fn continuation(pc: usize, accessed: usize) -> Option<usize> {
    if accessed >= MAX_GUARD_BYTES {
        return None;
    }
    // SAFETY: By this function's contract, the sites are alive.
    let sites = unsafe { find_page(pc)?.load(Ordering::Acquire).as_ref() }?;
    let index = sites.binary_search_by_key(&pc, |&(address, _)| address).ok()?;
    let (_, continuation) = sites[index];
    Some(continuation)
}
