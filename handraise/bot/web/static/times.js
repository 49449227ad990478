// Times, in the reader's zone and by the service's clock.

const language = document.documentElement.lang;
const locale = navigator.languages.find((each) => each.startsWith(language.slice(0, 2))) ?? language;
const exact = new Intl.DateTimeFormat(locale, { dateStyle: "medium", timeStyle: "short" });
const day = new Intl.DateTimeFormat(locale, { dateStyle: "medium", timeZone: "UTC" });
const full = new Intl.DateTimeFormat(locale, { dateStyle: "full", timeStyle: "long" });
const relative = new Intl.RelativeTimeFormat(locale, { numeric: "auto", style: "short" });
const skew = document.body.dataset.now * 1000 - Date.now();
const secondsTo = (moment) => (moment - Date.now() - skew) / 1000;

function ago(moment) {
  const seconds = secondsTo(moment);
  const [unit, size] = [["day", 86400], ["hour", 3600], ["minute", 60]].find(([, size]) => Math.abs(seconds) >= size) ?? [];
  if (unit) return relative.format(Math.trunc(seconds / size), unit);
  return relative.format(seconds > 5 ? Math.round(seconds) : 0, "second");
}

function countdown(moment) {
  const seconds = Math.max(0, Math.floor(secondsTo(moment)));
  const parts = [Math.floor(seconds / 3600), Math.floor(seconds / 60) % 60, seconds % 60].slice(seconds < 3600 ? 1 : 0);
  const left = parts.map((part) => String(part).padStart(2, "0")).join(":");
  return `${exact.format(moment)} (${document.body.dataset.left.replace("#", left)})`;
}

const styles = { exact: exact.format, day: day.format, relative: ago, countdown };

function show(selector = "time") {
  for (const time of document.querySelectorAll(selector)) {
    const moment = new Date(time.dateTime);
    const text = styles[time.dataset.style](moment);
    if (time.textContent !== text) time.textContent = text;
    if (time.dataset.style !== "day") time.title = full.format(moment);
  }
}

show();
document.addEventListener("updated", () => show());
setInterval(() => show("time[data-style=countdown]"), 1000);
setInterval(() => ["changing", "updated"].forEach((type) => document.dispatchEvent(new Event(type))), 30000);
