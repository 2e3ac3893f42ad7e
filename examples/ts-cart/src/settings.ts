export type Settings = Record<string, Record<string, string>>;

/** Applies a customer's own choices to the shop's settings, section by section. */
export function applyChoices(settings: Settings, choices: Settings): Settings {
  for (const [section, values] of Object.entries(choices)) {
    settings[section] ??= {};
    Object.assign(settings[section], values);
  }
  return settings;
}
