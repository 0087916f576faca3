fn main() -> std::process::ExitCode {
    afkswitch::afkswitch()
}
