fn main() -> std::process::ExitCode {
    landbot::cli::main()
}
