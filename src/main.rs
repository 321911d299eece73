fn main() -> std::process::ExitCode {
    tablesight::cli::main()
}
