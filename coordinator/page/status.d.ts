// The parts of /status that the page reads. Only the type checker uses this file.

interface Status {
  version: string;
  taken_at: number;
  problems: { serious: boolean; what: string; advice: string }[];
  runs: Run[];
  workers: WorkerStatus[];
  needs_token: boolean;
  stopping: boolean;
}

interface Run {
  id: string;
  n: number;
  board: string | null;
  shard: { name: string; of: number; first_job: number } | null;
  method: string;
  state: "running" | "paused" | "done" | "cancelled" | "failed";
  queued: boolean;
  activity: string | null;
  waits_for: string[];
  priority: number;
  submitted_at: number;
  ended_at: number | null;
  last_result_at: number | null;
  jobs: { total: number; done: number; leased: number; pending: number };
  counts: number;
  solutions: string;
  total: string | null;
  eta_seconds: number | null;
  eta_is_rough: boolean;
  jobs_per_second: number | null;
  projected: { total: string; low: string; high: string } | null;
  core_seconds: number;
  gpu_seconds: number;
  audits: { share: number; confirmed: number };
  confirmed_by_other_host: number;
  conflicts: { open: number; settled: number };
  checks: { name: string; outcome: string; summary: string; detail: string; proves: string }[];
  history: { start_at: number; step_seconds: number; jobs: number[] };
  map: { cell_jobs: number; done: number[]; leased: number[] };
}

interface WorkerStatus {
  id: string;
  name: string;
  host: string;
  version: string;
  kernel: string;
  threads: number;
  jobs_leased: number;
  jobs_done: number;
  jobs_per_second: number | null;
  last_contact_seconds: number;
  connection: "open" | "dropped" | "none";
  lapses: number;
  trouble: "stuck" | "silent" | "shut_out" | null;
}

type Child = Node | string | null | false | Child[];
