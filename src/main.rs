#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// How long mimalloc keeps freed pages. Agents free their requests in bursts, and returning those pages to the system
/// promptly cuts peak memory by about a tenth.
const PURGE_DELAY_MS: std::ffi::c_long = 10;

fn main() -> std::process::ExitCode {
    // SAFETY: options must not be set while another thread allocates, and there is no other thread yet.
    unsafe { libmimalloc_sys::mi_option_set(libmimalloc_sys::mi_option_purge_delay, PURGE_DELAY_MS) };
    omni::cli::main()
}
