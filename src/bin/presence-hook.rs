fn main() {
    afkswitch::presence_hook();
}
