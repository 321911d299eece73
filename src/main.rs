/// It keeps a frame's buffers mapped from one frame to the next, and aligns them to cache lines.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    tablesight::cli::main()
}
