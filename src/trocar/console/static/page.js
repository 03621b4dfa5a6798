// The frame of a stand-alone page, whose script exports `title` and `mount(call)`.
import * as page from "../page.js";
import { addStyle } from "./dom.js";

/** Resolves to what the Python function of this name returns, or rejects with its message. */
async function call(name, value = null) {
  const response = await fetch(`call/${name}`, { method: "POST", body: JSON.stringify(value) });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

document.getElementById("title").textContent = document.title = page.title;
addStyle(page.css);
document.getElementById("panel").append(await page.mount(call));
