from polyharness.lifecycle.new import new_session


def open_session(machine, *urls, name="work", intent="Change the button"):
    """A session over `urls`, opened in process on the test's own machine. Nothing is installed or started."""
    return new_session(machine.home, urls, name=name, intent=intent).session
