import { execFileSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";

/**
 * Makes NAME.pem and NAME.key in a folder: `ca` signs `server`, `expired` and `client` (the user "alice"), and
 * `other-ca` signs `stranger`. The servers' are valid for localhost and rabbit.test, and for no IP address.
 */
export function makeCertificates(folder: string): void {
  const openssl = (line: string) => execFileSync("openssl", line.split(" "), { cwd: folder, stdio: "pipe" });
  const request = (name: string, subject: string) =>
    `req -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -keyout ${name}.key -subj /CN=${subject}`;
  for (const name of ["ca", "other-ca"]) {
    openssl(`${request(name, name)} -x509 -days 2 -addext keyUsage=keyCertSign -out ${name}.pem`);
  }
  writeFileSync(join(folder, "server.ext"), "subjectAltName=DNS:localhost,DNS:rabbit.test\n");
  writeFileSync(join(folder, "client.ext"), "extendedKeyUsage=clientAuth\n");
  const issue = (name: string, subject: string, ca: string, kind: string, days = 2) => {
    openssl(`${request(name, subject)} -out ${name}.csr`);
    openssl(
      `x509 -req -in ${name}.csr -CA ${ca}.pem -CAkey ${ca}.key -CAcreateserial -days ${days} ` +
        `-extfile ${kind}.ext -out ${name}.pem`,
    );
  };
  issue("expired", "localhost", "ca", "server", 0);
  issue("server", "localhost", "ca", "server");
  issue("client", "alice", "ca", "client");
  issue("stranger", "alice", "other-ca", "client");
}
