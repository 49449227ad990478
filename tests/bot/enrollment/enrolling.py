from handraise.bot.enrollment import device_flow


def enroll(commands, person="mei", machine="laptop"):
    """A token and its Enrollment, without the pages."""
    device_code, code = device_flow.start(commands, machine, "127.0.0.1")
    device_flow.answer(commands, person, code, confirms=True)
    return device_flow.collect(commands, device_code)
