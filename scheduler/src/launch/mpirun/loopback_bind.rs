//! A library to preload into `mpirun`: a socket that is bound to every interface gets loopback.
//!
//! Open MPI 4 and 5 listen on every interface even for a job on one machine, and have no setting
//! against that. This is no module of the crate: `build.rs` compiles it on its own, for Linux.

#![no_std]

use core::ffi::{c_char, c_int, c_void};
use core::net::{Ipv4Addr, Ipv6Addr};

const AF_INET: u16 = 2;
const AF_INET6: u16 = 10;
const RTLD_NEXT: *mut c_void = usize::MAX as _;

/// A `sockaddr_in` or a `sockaddr_in6`. In the first, `ipv6` and `scope` are padding or absent.
#[derive(Default)]
#[repr(C)]
struct Address {
    family: u16,
    port: u16,
    ipv4: [u8; 4],
    ipv6: [u8; 16],
    scope: u32,
}

type Bind = unsafe extern "C" fn(c_int, *const u8, u32) -> c_int;

#[link(name = "c")]
unsafe extern "C" {
    fn dlsym(handle: *mut c_void, name: *const c_char) -> Bind;
    safe fn abort() -> !;
}

/// # Safety
///
/// As for the C library's `bind`: `address` has `length` bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bind(socket: c_int, address: *const u8, length: u32) -> c_int {
    let (mut copy, known) = (Address::default(), length.min(size_of::<Address>() as u32));
    // SAFETY: both have so many bytes, and any bytes make an `Address`.
    unsafe { address.copy_to_nonoverlapping((&raw mut copy).cast(), known as usize) };
    // SAFETY: the next `bind` is the C library's, which has this type.
    let next = unsafe { dlsym(RTLD_NEXT, c"bind".as_ptr()) };
    match copy.family {
        AF_INET if copy.ipv4 == [0; 4] => copy.ipv4 = Ipv4Addr::LOCALHOST.octets(),
        AF_INET6 if copy.ipv6 == [0; 16] => copy.ipv6 = Ipv6Addr::LOCALHOST.octets(),
        // SAFETY: these are the caller's own arguments.
        _ => return unsafe { next(socket, address, length) },
    }
    // SAFETY: the copy has so many bytes.
    unsafe { next(socket, (&raw const copy).cast(), known) }
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    abort()
}
