# Commonest first. A short form follows the slash.
female: >-
  Mary Jennifer/Jenny Elizabeth/Liz Patricia/Pat Linda Susan/Sue Maria Sarah Jessica/Jess Karen Margaret/Maggie Emily
  Barbara/Barb Nancy Lisa Ashley Kimberly/Kim Michelle Amanda/Mandy Deborah/Debbie Rebecca/Becky Laura Stephanie
  Katherine/Kate Christine/Chris Emma Olivia Anna Angela/Angie Rachel Samantha/Sam Victoria/Vicky Heather Diane Julie
  Sofia Grace Hannah Teresa/Terry Gloria Judith/Judy Abigail/Abby Natalie Carmen Rosa Alice Priya Mei Aisha Fatima
  Ingrid Yolanda Naomi Imani Lucia Zoë Renée Bridget Leila Tamara Wanda Noor Keiko Svetlana Amara Dolores Harriet
male: >-
  James/Jim Robert/Bob John/Jack Michael/Mike David/Dave William/Bill Richard/Rick Joseph/Joe Thomas/Tom Daniel/Dan
  Charles/Charlie Christopher/Chris Matthew/Matt Anthony/Tony Mark Steven/Steve Paul Andrew/Andy Joshua/Josh José
  Kenneth/Ken Kevin Brian Timothy/Tim Edward/Ed Jason Ryan Jacob/Jake Nicholas/Nick Eric Benjamin/Ben Samuel/Sam
  Gregory/Greg Alexander/Alex Patrick/Pat Raymond/Ray Carlos Luis Henry Peter/Pete Walter Ethan Noah Omar Wei Raj
  Malik Dmitri Hiroshi Kwame André Tobias Felix Ibrahim Mateo Sanjay Lars Emeka Vincent/Vince Desmond Hugo Clifford
family: >-
  Smith Johnson Williams Brown Garcia Jones Miller Davis Rodriguez Martinez Wilson Anderson Taylor Lee Nguyen Thomas
  Moore Jackson White Harris Lopez Clark Lewis Walker Patel Kim Young Allen Wright Chen Torres Hill Rivera Campbell
  O'Brien Murphy Cohen Singh Kowalski Okafor Muñoz Schneider Rossi Tanaka Haddad Petrov McAllister Lindqvist Dubois
# Rarer surnames and street names are one of each of these.
stems: >-
  Ash Alder Bar Beck Black Brad Bram Brook Cal Carl Chad Clay Cran Dal Dun East Elm Fair Fen Gar Glen Green Hal Hart
  Haw Hol Kel Kings Kirk Lang Lind Lock Mar Mid Mill Nor Oak Pem Ram Red Ridge Rock Ros Rut Sher Stan Stone Thorn Tor
  Wake Wal Well West Whit Win Wood Wy Yar
endings: >-
  berg borne bridge burn bury by combe cott croft dale den field ford gate ham hurst land ley man mere mont more ridge
  sey shaw son stead ston ton wall ward well wick win wood worth
street_types: Street/St Avenue/Ave Road/Rd Drive/Dr Lane/Ln Court/Ct Place/Pl Boulevard/Blvd
# City, state, the start of its ZIP codes, area code.
towns:
  - [Columbus, OH, "432", "614"]
  - [Cleveland, OH, "441", "216"]
  - [Pittsburgh, PA, "152", "412"]
  - [Indianapolis, IN, "462", "317"]
  - [Cincinnati, OH, "452", "513"]
  - [Louisville, KY, "402", "502"]
  - [Dayton, OH, "454", "937"]
  - [Toledo, OH, "436", "419"]
  - [Akron, OH, "443", "330"]
  - [Fort Wayne, IN, "468", "260"]
  - [Lexington, KY, "405", "859"]
  - [Erie, PA, "165", "814"]
  - [Lansing, MI, "489", "517"]
  - [Grand Rapids, MI, "495", "616"]
