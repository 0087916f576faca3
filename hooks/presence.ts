// Finds afkswitch's state folder and reads the presence in it, for the switch and for the phone module.
import type { EngineInterface } from 'claude-code'

export type Presence = { kind: 'away'; note: string } | { kind: 'present' | 'unknown' }

export const UNKNOWN: Presence = { kind: 'unknown' }

export function oneLine(text: string): string {
  return text.replace(/[\p{Cc}\u202a-\u202e\u2066-\u2069\s]+/gu, ' ').trim()
}

// As strict as afkswitch, so that the line never shows a presence that sessions are not told.
function parse(text: string): Presence {
  const state = JSON.parse(text.replace(/^\ufeff/, '')) as Record<string, unknown>
  const { version, status, since, context, generation, ...others } = state
  const isNumbered = version === 1 ? generation === undefined : version === 2 && Number.isInteger(generation) && Number(generation) > 0
  const isDated = typeof since === 'string' && /^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)$/.test(since)
  const note = context === null ? '' : context
  const isNote = typeof note === 'string' && /^(?:[^\p{Cc}\p{Cs}]|[\t\n]){0,2048}$/u.test(note)
  if (!isNumbered || !isDated || !isNote || Object.keys(others).length > 0) return UNKNOWN
  if (status === 'afk') return { kind: 'away', note: oneLine(note) }
  return status === 'available' && (note === '' || version === 1) ? { kind: 'present' } : UNKNOWN
}

export async function stateFolder($: EngineInterface): Promise<string | undefined> {
  const home = (await $.env.get('OS')) === 'Windows_NT' ? await $.env.get('USERPROFILE') : await $.env.get('HOME')
  return (await $.env.get('AFKSWITCH_STATE_DIR')) || (home ? `${home}/.afkswitch` : undefined)
}

/** This session's file in a folder of the state. The id is asked for each time, because /clear changes it. */
export async function sessionFile($: EngineInterface, folder: 'orders' | 'rings'): Promise<string> {
  return `${await stateFolder($)}/${folder}/${await $.session.id()}`
}

export async function readPresence($: EngineInterface): Promise<Presence> {
  try {
    const folder = await stateFolder($)
    return folder ? parse(await $.fs.read(`${folder}/state.json`)) : UNKNOWN
  } catch {
    return UNKNOWN
  }
}
