"""macOS and Windows, against stand-ins with the habits of PyObjC and uiautomation."""

import runpy
import sys
from contextlib import nullcontext
from pathlib import Path
from types import SimpleNamespace as Names

import msgspec
import pytest

from handraise.agent_runtime.desktop import input, systems
from handraise.desktop import Window


def load(monkeypatch, platform, name, **modules):
    monkeypatch.setattr(sys, "platform", platform)
    for module, stand_in in modules.items():
        monkeypatch.setitem(sys.modules, module, stand_in)
    loaded = Names(**runpy.run_path(Path(systems.__file__).with_name(f"{name}.py")))
    monkeypatch.setitem(sys.modules, f"{systems.__name__}.{name}", loaded)
    return loaded


class Unicode(str):
    """As objc.pyobjc_unicode."""


class Long(int):
    """As objc._pythonify.OC_PythonLong."""


def node(role, box, *children, **attributes):
    frame = Names(origin=Names(x=box[0], y=box[1]), size=Names(width=box[2], height=box[3]))
    texts = {name: Unicode(text) for name, text in {"AXRole": role, **attributes}.items()}
    return {"AXFrame": frame, "AXChildren": list(children), **texts}


def window_info(number, app, title, layer):
    return {
        "kCGWindowNumber": Long(number),
        "kCGWindowOwnerPID": Long(number + 100),
        "kCGWindowOwnerName": Unicode(app),
        "kCGWindowName": Unicode(title),
        "kCGWindowLayer": Long(layer),
        "kCGWindowAlpha": 1.0,
        "kCGWindowBounds": {"X": 0.0, "Y": 0.0, "Width": 800.0, "Height": 600.0},
    }


@pytest.fixture
def mac(monkeypatch):
    """An Electron application under the Dock."""
    frame, posted = node("AXWindow", (0, 0, 800, 600)), []

    def set_attribute(app, name, value):
        if (name, value) == ("AXManualAccessibility", True):
            frame["AXChildren"] = [node("AXTextField", (9, 9, 90, 20), AXTitle="Amount", AXValue="1200")]
        return 0

    accessibility = Names(
        AXIsProcessTrusted=lambda: True,
        AXUIElementCreateApplication=lambda pid: {"AXWindows": [frame]},
        AXUIElementCopyAttributeValue=lambda of, name, _: (0, of[name]) if name in of else (-25205, None),
        AXUIElementSetAttributeValue=set_attribute,
        AXValueGetValue=lambda value, kind, _: (True, value),
        kAXValueCGRectType=3,
    )
    quartz = Names(
        CGPreflightScreenCaptureAccess=lambda: True,
        CGWindowListCopyWindowInfo=lambda *_: [
            window_info(1, "Dock", "Dock", 20),
            window_info(2, "Pay", "A", 0),
        ],
        CGEventCreateMouseEvent=lambda _, kind, point, button: {"kind": kind, "point": point, "count": 1},
        CGEventSetIntegerValueField=lambda event, field, value: event.update({field: value}),
        CGEventPost=lambda _, event: posted.append(tuple(event.values())),
        kCGWindowListOptionOnScreenOnly=1,
        kCGWindowListExcludeDesktopElements=16,
        kCGNullWindowID=0,
        kCGHIDEventTap=0,
        kCGMouseButtonLeft=0,
        kCGEventLeftMouseDown="down",
        kCGEventLeftMouseUp="up",
        kCGMouseEventClickState="count",
    )

    def click(x, y, button, clicks, interval):  # pyautogui never sets the count
        posted.extend([("down", (x, y), 1), ("up", (x, y), 1)] * clicks)

    pyautogui = Names(click=click, moveTo=lambda x, y: None, FailSafeException=LookupError)
    modules = {
        "AppKit": Names(),
        "ApplicationServices": accessibility,
        "Quartz": quartz,
        "pyautogui": pyautogui,
    }
    return Names(system=load(monkeypatch, "darwin", "macos", **modules).MacOS(), posted=posted)


def test_what_macos_reports_can_be_encoded(mac):
    dock, window = msgspec.json.decode(msgspec.json.encode(mac.system.windows()), type=list[Window])
    assert window == mac.system.foreground() == Window(2, "Pay", "A", (0, 0, 800, 600), 102)
    assert dock.frame == (0, 0, 0, 0)  # or it would grey out every screenshot


def test_an_electron_application_is_asked_for_its_tree(mac):
    (field,) = msgspec.json.decode(msgspec.json.encode(mac.system.elements(mac.system.foreground())))
    assert (field["role"], field["label"], field["value"]) == ("textbox", "Amount", "1200")


def test_a_double_click_on_macos_counts_its_clicks(mac):
    input.InputDriver().click((5, 7), clicks=2)
    assert mac.posted == [(kind, (5, 7), count) for count in (1, 2) for kind in ("down", "up")]


class COMError(Exception):
    """As comtypes', which is no OSError."""


class Gone:
    def __getattr__(self, name):
        raise COMError(-2147220991, "The element is not available.", None)


def control(kind, name, *children, **patterns):
    return Names(
        ControlTypeName=f"{kind}Control",
        Name=name,
        BoundingRectangle=Names(left=0, top=0, width=lambda: 50, height=lambda: 20),
        IsOffscreen=False,
        IsPassword=False,
        IsEnabled=True,
        HasKeyboardFocus=False,
        GetPattern=patterns.get,
        GetChildren=lambda: list(children),
    )


def test_windows_reads_radio_buttons_and_survives_what_goes_away(monkeypatch):
    root = control(
        "Window",
        "Pay",
        control("RadioButton", "Card", selection=Names(IsSelected=True)),
        Gone(),
        control("RadioButton", "Cash", selection=Names(IsSelected=False)),
        control("CheckBox", "Urgent", toggle=Names(ToggleState=1)),
    )
    uiautomation = Names(
        UIAutomationInitializerInThread=nullcontext,
        ControlFromHandle=lambda handle: root if handle == 1 else Gone().element,
        PatternId=Names(ValuePattern="value", TogglePattern="toggle", SelectionItemPattern="selection"),
        ToggleState=Names(On=1),
    )
    module = load(
        monkeypatch, "win32", "windows", uiautomation=uiautomation, comtypes=Names(COMError=COMError)
    )
    system = object.__new__(module.Windows)  # without user32
    there, closed = (system.elements(Window(handle, "pay", "Pay", (0, 0, 800, 600))) for handle in (1, 2))
    assert [(each.label, each.checked) for each in there] == [
        ("Card", True),
        ("Cash", False),
        ("Urgent", True),
    ]
    assert closed == []
