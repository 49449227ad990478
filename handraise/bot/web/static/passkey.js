// Has the browser make a passkey or sign with one, and sends the form on with the result.

const form = document.getElementById("passkey");
const bytes = (text) => Uint8Array.from(atob(text.replaceAll("-", "+").replaceAll("_", "/")), (each) => each.charCodeAt(0));
const text = (buffer) => btoa(String.fromCharCode(...new Uint8Array(buffer))).replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "");

let attempt;

async function ask() {
  attempt?.abort();
  const { signal } = (attempt = new AbortController());
  const publicKey = JSON.parse(form.dataset.options);
  publicKey.challenge = bytes(publicKey.challenge);
  for (const each of [...(publicKey.allowCredentials ?? []), ...(publicKey.excludeCredentials ?? []), publicKey.user]) {
    if (each) each.id = bytes(each.id);
  }
  try {
    const { id, type, response } = await navigator.credentials[form.dataset.method]({ publicKey, signal });
    const parts = ["clientDataJSON", "attestationObject", "authenticatorData", "signature"].filter((name) => response[name]);
    const said = Object.fromEntries(parts.map((name) => [name, text(response[name])]));
    form.elements.credential.value = JSON.stringify({ id, rawId: id, type, response: said });
    form.submit();
  } catch {
    document.getElementById("no-passkey").hidden = signal.aborted;
  }
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  ask();
});
if ("atOnce" in form.dataset) ask();
