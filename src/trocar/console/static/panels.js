// Mounts a run's panel. A rig of several guides gets a tab for each, whose panel sees only that guide's names.
import { addStyle, byId, h, sentence } from "./dom.js";
import * as everyReading from "./readings.js";

export const loadPanel = (procedure) => import(`../panels/${procedure}.js`);

/** `installed` lists the procedures that have a script. */
export async function mountPanel(installed, link) {
  if (Object.keys(link.guides).length) return tabbed(installed, link);
  const script = installed.includes(link.procedure) ? await loadPanel(link.procedure) : everyReading;
  const style = addStyle(script.css, link.signal);
  return { ...script.mount(link), style };
}

const shareOf = (guide, named) =>
  Object.fromEntries(
    Object.entries(named).flatMap(([name, value]) => (name.startsWith(`${guide}.`) ? [[name.slice(guide.length + 1), value]] : [])),
  );

async function tabbed(installed, link) {
  const mounting = Object.entries(link.guides).map(async ([guide, own]) => {
    const panel = await mountPanel(installed, {
      ...link,
      ...own,
      guides: {},
      products: [],
      specs: shareOf(guide, link.specs),
      controls: shareOf(guide, link.controls),
      act: (name, value) => link.act(`${guide}.${name}`, value),
      operate: (control, value) => link.operate(`${guide}.${control}`, value),
    });
    return { guide, panel, tab: h("button", { onclick: () => choose(guide) }, sentence(guide)) };
  });
  const members = await Promise.all(mounting);

  function choose(chosen) {
    for (const { guide, panel, tab } of members) {
      tab.ariaCurrent = String(guide === chosen);
      panel.element.hidden = panel.style.disabled = guide !== chosen;
    }
    for (const button of byId("rehearsal").querySelectorAll("[data-fault]")) {
      button.hidden = !button.dataset.fault.startsWith(`${chosen}.`);
    }
  }
  function update(frame) {
    for (const { guide, panel } of members) {
      const groups = ["readings", "commands", "inputs", "truth"].map((group) => [group, shareOf(guide, frame[group])]);
      panel.update({ ...frame, ...Object.fromEntries(groups) });
    }
  }
  choose(members[0].guide);
  const tabs = h("nav", {}, ...members.map(({ tab }) => tab));
  return { element: h(".guides", {}, tabs, ...members.map(({ panel }) => panel)), update };
}
