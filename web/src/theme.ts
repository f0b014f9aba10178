// Light or dark: as the view says, or else as the system does.
import { Store } from "./data/store";
import { viewStore } from "./data/view";

const system = matchMedia("(prefers-color-scheme: dark)");
export const theme = new Store("");

function apply() {
  const chosen = viewStore.value.theme || (system.matches ? "dark" : "light");
  document.documentElement.dataset.theme = chosen;
  theme.set(chosen);
}

system.addEventListener("change", apply);
viewStore.listen(apply);
apply();
